import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Base64;
import java.util.stream.Collectors;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.DFSOutputStream;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.protocol.DatanodeInfo;

/** Hadoop's output stream, worked by one command on each line of stdin. Answers {@code ok ...} or {@code error ...}. */
public final class Streams {
  private DistributedFileSystem writer;
  private DistributedFileSystem other;
  private FSDataOutputStream out;

  private Streams() {}

  public static void main(String[] args) throws IOException {
    Streams streams = new Streams();
    BufferedReader commands = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    System.out.println("ready");
    for (String line = commands.readLine(); line != null; line = commands.readLine()) {
      try {
        System.out.println("ok " + streams.obey(line.split(" ")));
      } catch (IOException thrown) {
        System.out.println("error " + thrown.toString().lines().findFirst().orElseThrow());
      }
    }
  }

  private String obey(String[] words) throws IOException {
    switch (words[0]) {
      case "connect" -> connect(URI.create(words[1]), Arrays.copyOfRange(words, 2, words.length));
      case "create" -> out = writer.create(new Path(words[1]));
      case "append" -> out = writer.append(new Path(words[1]));
      case "write" -> out.write(Base64.getDecoder().decode(words[1]));
      case "hflush" -> out.hflush();
      case "hsync" -> out.hsync();
      case "close" -> out.close();
      case "pipeline" -> {
        DatanodeInfo[] nodes = ((DFSOutputStream) out.getWrappedStream()).getPipeline();
        return Arrays.stream(nodes).map(DatanodeInfo::getXferAddr).collect(Collectors.joining(" "));
      }
      // The rest are done by a second client, which knows nothing of the stream.
      case "read" -> {
        try (InputStream in = other.open(new Path(words[1]))) {
          return Base64.getEncoder().encodeToString(in.readAllBytes());
        }
      }
      case "intrude" -> other.append(new Path(words[1])).close();
      case "recover" -> {
        return Boolean.toString(other.recoverLease(new Path(words[1])));
      }
      case "closed" -> {
        return Boolean.toString(other.isFileClosed(new Path(words[1])));
      }
      default -> throw new IllegalArgumentException(words[0]);
    }
    return "";
  }

  private void connect(URI server, String[] settings) throws IOException {
    Configuration conf = new Configuration();
    for (String setting : settings) {
      String[] pair = setting.split("=", 2);
      conf.set(pair[0], pair[1]);
    }
    writer = (DistributedFileSystem) FileSystem.newInstance(server, conf);
    other = (DistributedFileSystem) FileSystem.newInstance(server, conf);
  }
}
