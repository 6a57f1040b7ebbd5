import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.util.Arrays;
import java.util.Base64;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.tools.*;
import org.apache.hadoop.util.GenericOptionsParser;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/**
 * Runs many of Hadoop's {@code hdfs} commands in one JVM.
 *
 * <p>A request is a line: generic options, a byte 1, and the words after {@code hdfs}, with zero bytes between words.
 * The answer is the exit code, stdout and stderr, the last two in base64, with commas between them.
 */
public final class ToolServer {
  private ToolServer() {}

  public static void main(String[] args) throws Exception {
    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    PrintStream answers = System.out;
    answers.println("ready");
    String options = null;
    Configuration settings = null;
    for (String request = requests.readLine(); request != null; request = requests.readLine()) {
      String[] parts = request.split("\1", 2);
      if (!parts[0].equals(options)) {
        // A cached client keeps the settings that it was made with.
        FileSystem.closeAll();
        options = parts[0];
        settings = new GenericOptionsParser(new HdfsConfiguration(), options.split("\0")).getConfiguration();
      }
      answers.println(run(new Configuration(settings), parts[1].split("\0", -1)));
    }
  }

  private static String run(Configuration settings, String[] words) {
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    ByteArrayOutputStream err = new ByteArrayOutputStream();
    System.setOut(new PrintStream(out, true, UTF_8));
    System.setErr(new PrintStream(err, true, UTF_8));
    int code = -1;
    try {
      code = ToolRunner.run(settings, tool(words[0], settings), Arrays.copyOfRange(words, 1, words.length));
    } catch (Exception | LinkageError failure) {
      failure.printStackTrace();
    }
    return (code & 0xff) + "," + base64(out) + "," + base64(err);
  }

  private static Tool tool(String name, Configuration settings) {
    return switch (name) {
      case "dfs" -> new FsShell();
      case "dfsadmin" -> new DFSAdmin();
      case "storagepolicies" -> new StoragePolicyAdmin(settings);
      case "ec" -> new ECAdmin(settings);
      case "crypto" -> new CryptoAdmin(settings);
      case "cacheadmin" -> new CacheAdmin(settings);
      default -> throw new IllegalArgumentException(name);
    };
  }

  private static String base64(ByteArrayOutputStream bytes) {
    return Base64.getEncoder().encodeToString(bytes.toByteArray());
  }
}
