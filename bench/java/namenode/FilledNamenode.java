import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.UUID;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.crypto.CryptoProtocolVersion;
import org.apache.hadoop.fs.CreateFlag;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.protocol.DatanodeID;
import org.apache.hadoop.hdfs.protocol.ExtendedBlock;
import org.apache.hadoop.hdfs.security.token.block.ExportedBlockKeys;
import org.apache.hadoop.hdfs.server.datanode.DataStorage;
import org.apache.hadoop.hdfs.server.protocol.DatanodeRegistration;
import org.apache.hadoop.hdfs.server.protocol.DatanodeStorage;
import org.apache.hadoop.hdfs.server.protocol.NamenodeProtocols;
import org.apache.hadoop.hdfs.server.protocol.ReceivedDeletedBlockInfo;
import org.apache.hadoop.hdfs.server.protocol.SlowDiskReports;
import org.apache.hadoop.hdfs.server.protocol.SlowPeerReports;
import org.apache.hadoop.hdfs.server.protocol.StorageReceivedDeletedBlocks;
import org.apache.hadoop.hdfs.server.protocol.StorageReport;
import org.apache.hadoop.io.EnumSetWritable;
import org.apache.hadoop.util.VersionInfo;

/**
 * HDFS's namenode in {@code DIR}, filled from inside its JVM with one-block files that three simulated datanodes report.
 * Each line of stdin is a number of files to grow to, and is answered with the bytes of live heap.
 */
public final class FilledNamenode {
  private static final int FILES_PER_FOLDER = 100_000;
  private static final int FILES_PER_HEARTBEAT = 1_000;
  private static final long CAPACITY = 1L << 46;
  private static final String CLIENT = "bench";

  private record Node(DatanodeRegistration registration, DatanodeStorage storage) {}

  private final MiniDFSCluster cluster;
  private final NamenodeProtocols namenode;
  private final List<Node> nodes = new ArrayList<>();

  private FilledNamenode(File folder) throws IOException {
    Configuration conf = new HdfsConfiguration();
    // With one caller, handing each edit to another thread only adds a wait.
    conf.setBoolean("dfs.namenode.edits.asynclogging", false);
    cluster = new MiniDFSCluster.Builder(conf, folder).numDataNodes(0).enableManagedDfsDirsRedundancy(false).build();
    namenode = cluster.getNameNodeRpc();
    for (int n = 1; n <= 3; n++) {
      DatanodeID id = new DatanodeID("127.2.0." + n, "node" + n, UUID.randomUUID().toString(), 1, 1, 1, 1);
      DatanodeRegistration wanted = new DatanodeRegistration(
          id, new DataStorage(namenode.versionRequest()), new ExportedBlockKeys(), VersionInfo.getVersion());
      nodes.add(new Node(namenode.registerDatanode(wanted), new DatanodeStorage(DatanodeStorage.generateUuid())));
    }
  }

  public static void main(String[] args) {
    try {
      FilledNamenode filled = new FilledNamenode(new File(args[0]));
      BufferedReader commands = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
      System.out.println("ready");
      int files = 0;
      for (String line = commands.readLine(); line != null; line = commands.readLine()) {
        for (int wanted = Integer.parseInt(line); files < wanted; files++) {
          filled.add(files);
        }
        System.gc();
        System.out.println(ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed());
      }
    } catch (IOException | RuntimeException thrown) {
      thrown.printStackTrace();
    }
    Runtime.getRuntime().halt(0);
  }

  private void add(int n) throws IOException {
    if (n % FILES_PER_HEARTBEAT == 0) {
      sendHeartbeats();
    }
    String path = String.format("/from-%d/part-%07d", n - n % FILES_PER_FOLDER, n % FILES_PER_FOLDER);
    EnumSetWritable<CreateFlag> flags = new EnumSetWritable<>(EnumSet.of(CreateFlag.CREATE));
    long id = namenode.create(path, new FsPermission((short) 0644), CLIENT, flags, true, (short) 3, 1 << 20,
        CryptoProtocolVersion.supported(), null, null).getFileId();
    ExtendedBlock block = namenode.addBlock(path, CLIENT, null, null, id, null, null).getBlock();
    block.setNumBytes(4096);
    ReceivedDeletedBlockInfo[] received = {
      new ReceivedDeletedBlockInfo(block.getLocalBlock(), ReceivedDeletedBlockInfo.BlockStatus.RECEIVED_BLOCK, null)
    };
    for (Node node : nodes) {
      StorageReceivedDeletedBlocks report = new StorageReceivedDeletedBlocks(node.storage(), received);
      cluster.getNamesystem().processIncrementalBlockReport(node.registration(), report);
    }
    if (!namenode.complete(path, CLIENT, block, id)) {
      throw new IOException(path + " was left open");
    }
  }

  private void sendHeartbeats() throws IOException {
    for (Node node : nodes) {
      StorageReport[] space = {new StorageReport(node.storage(), false, CAPACITY, 0, CAPACITY, 0, 0)};
      namenode.sendHeartbeat(node.registration(), space, 0, 0, 0, 0, 0, null, false,
          SlowPeerReports.EMPTY_REPORT, SlowDiskReports.EMPTY_REPORT);
    }
  }
}
