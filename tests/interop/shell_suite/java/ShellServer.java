import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.util.Arrays;
import java.util.Base64;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.tools.DFSAdmin;
import org.apache.hadoop.util.GenericOptionsParser;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/**
 * Runs many commands of Hadoop's shell in one JVM. Its arguments are generic options for all of them.
 *
 * <p>A request is a line of words with zero bytes between them, the first being "dfs" or "dfsadmin". The answer is
 * the exit code, stdout and stderr, the last two in base64, with commas between them.
 */
public final class ShellServer {
  private ShellServer() {}

  public static void main(String[] options) throws Exception {
    Configuration settings = new GenericOptionsParser(new HdfsConfiguration(), options).getConfiguration();
    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    PrintStream answers = System.out;
    answers.println("ready shell");
    for (String request = requests.readLine(); request != null; request = requests.readLine()) {
      String[] words = request.split("\0", -1);
      ByteArrayOutputStream out = new ByteArrayOutputStream();
      ByteArrayOutputStream err = new ByteArrayOutputStream();
      System.setOut(new PrintStream(out, true, UTF_8));
      System.setErr(new PrintStream(err, true, UTF_8));
      int code = -1;
      try {
        Tool tool = words[0].equals("dfs") ? new FsShell() : new DFSAdmin();
        code = ToolRunner.run(new Configuration(settings), tool, Arrays.copyOfRange(words, 1, words.length));
      } catch (Exception failure) {
        failure.printStackTrace();
      }
      answers.println((code & 0xff) + "," + base64(out) + "," + base64(err));
    }
  }

  private static String base64(ByteArrayOutputStream bytes) {
    return Base64.getEncoder().encodeToString(bytes.toByteArray());
  }
}
