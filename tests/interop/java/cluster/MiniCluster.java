import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import java.lang.reflect.Field;
import java.nio.charset.StandardCharsets;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.server.datanode.DNConf;
import org.apache.hadoop.hdfs.server.datanode.DataNode;
import org.apache.hadoop.util.GenericOptionsParser;

/**
 * Runs Apache HDFS on loopback until stdin closes: {@code [-D key=value]... DIR DATANODES}.
 * Each line of stdin is a new value for {@code dfs.datanode.synconclose}, and is echoed once it holds.
 */
public final class MiniCluster {
  private MiniCluster() {}

  public static void main(String[] arguments) throws Exception {
    Configuration conf = new HdfsConfiguration();
    String[] args = new GenericOptionsParser(conf, arguments).getRemainingArgs();
    MiniDFSCluster cluster =
        new MiniDFSCluster.Builder(conf, new File(args[0]))
            .numDataNodes(Integer.parseInt(args[1]))
            .storagesPerDatanode(1)
            // Left to itself, the minicluster keeps two copies of its edit log and syncs neither.
            .enableManagedDfsDirsRedundancy(false)
            .skipFsyncForTesting(false)
            .build();
    cluster.waitActive();
    System.out.printf(
        "ready hdfs://127.0.0.1:%d 127.0.0.1:%d%n",
        cluster.getNameNodePort(), cluster.getNameNode().getHttpAddress().getPort());
    BufferedReader values = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String value = values.readLine(); value != null; value = values.readLine()) {
      // HDFS reads this setting only at its start, and a restart would lose a long warm-up.
      Field syncOnClose = DNConf.class.getDeclaredField("syncOnClose");
      syncOnClose.setAccessible(true);
      for (DataNode datanode : cluster.getDataNodes()) {
        syncOnClose.setBoolean(datanode.getDnConf(), Boolean.parseBoolean(value));
      }
      System.out.println(value);
    }
    Runtime.getRuntime().halt(0);
  }
}
