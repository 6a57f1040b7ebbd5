import java.io.File;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.util.GenericOptionsParser;

/** Runs Apache HDFS on loopback until stdin closes: {@code [-D key=value]... DIR DATANODES}. */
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
    System.in.readAllBytes();
    Runtime.getRuntime().halt(0);
  }
}
