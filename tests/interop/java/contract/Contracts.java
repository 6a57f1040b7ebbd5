import static org.junit.platform.engine.discovery.DiscoverySelectors.selectClass;

import java.io.IOException;
import java.net.URI;
import java.util.Arrays;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FileSystemContractBaseTest;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.contract.*;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;

/** Runs Hadoop's filesystem contract tests on a live server: {@code URL HDFS_XML SUITE...}. */
public final class Contracts {
  private static URI server;
  private static Path hdfsOptions;

  private Contracts() {}

  public static void main(String[] args) throws Exception {
    server = URI.create(args[0]);
    hdfsOptions = new Path(args[1]);
    LauncherDiscoveryRequestBuilder request = LauncherDiscoveryRequestBuilder.request();
    for (String suite : Arrays.copyOfRange(args, 2, args.length)) {
      request.selectors(selectClass("Contracts$" + suite));
    }
    OutcomePrinter printer = new OutcomePrinter(System.out);
    System.setOut(System.err);
    LauncherFactory.create().execute(request.build(), printer);
    Runtime.getRuntime().halt(0);
  }

  /** The promises that HDFS makes of itself, with the 1 KiB blocks of its own run of these tests. */
  private static final class Contract extends AbstractFSContract {
    Contract(Configuration conf) {
      super(conf);
      conf.addResource(hdfsOptions);
      conf.setInt("dfs.blocksize", AbstractFSContractTestBase.TEST_FILE_LEN);
    }

    @Override public FileSystem getTestFileSystem() throws IOException { return FileSystem.get(server, getConf()); }
    @Override public String getScheme() { return server.getScheme(); }
    @Override public Path getTestPath() { return new Path("/test"); }
  }

  static class Append extends AbstractContractAppendTest {
    @Override protected AbstractFSContract createContract(Configuration conf) { return new Contract(conf); }
  }

  static class BulkDelete extends AbstractContractBulkDeleteTest {
    @Override protected AbstractFSContract createContract(Configuration conf) { return new Contract(conf); }
  }

  static class Concat extends AbstractContractConcatTest {
    @Override protected AbstractFSContract createContract(Configuration conf) { return new Contract(conf); }
  }

  static class ContentSummary extends AbstractContractContentSummaryTest {
    @Override protected AbstractFSContract createContract(Configuration conf) { return new Contract(conf); }
  }

  static class Create extends AbstractContractCreateTest {
    @Override protected AbstractFSContract createContract(Configuration conf) { return new Contract(conf); }
  }

  static class Delete extends AbstractContractDeleteTest {
    @Override protected AbstractFSContract createContract(Configuration conf) { return new Contract(conf); }
  }

  static class GetFileStatus extends AbstractContractGetFileStatusTest {
    @Override protected AbstractFSContract createContract(Configuration conf) { return new Contract(conf); }
  }

  static class LeaseRecovery extends AbstractContractLeaseRecoveryTest {
    @Override protected AbstractFSContract createContract(Configuration conf) { return new Contract(conf); }
  }

  static class Mkdir extends AbstractContractMkdirTest {
    @Override protected AbstractFSContract createContract(Configuration conf) { return new Contract(conf); }
  }

  static class Open extends AbstractContractOpenTest {
    @Override protected AbstractFSContract createContract(Configuration conf) { return new Contract(conf); }
  }

  static class PathHandle extends AbstractContractPathHandleTest {
    @Override protected AbstractFSContract createContract(Configuration conf) { return new Contract(conf); }
  }

  static class Rename extends AbstractContractRenameTest {
    @Override protected AbstractFSContract createContract(Configuration conf) { return new Contract(conf); }
  }

  static class RootDirectory extends AbstractContractRootDirectoryTest {
    @Override protected AbstractFSContract createContract(Configuration conf) { return new Contract(conf); }
  }

  static class SafeMode extends AbstractContractSafeModeTest {
    @Override protected AbstractFSContract createContract(Configuration conf) { return new Contract(conf); }
  }

  static class Seek extends AbstractContractSeekTest {
    @Override protected AbstractFSContract createContract(Configuration conf) { return new Contract(conf); }
  }

  static class SetTimes extends AbstractContractSetTimesTest {
    @Override protected AbstractFSContract createContract(Configuration conf) { return new Contract(conf); }
  }

  static class Unbuffer extends AbstractContractUnbufferTest {
    @Override protected AbstractFSContract createContract(Configuration conf) { return new Contract(conf); }
  }

  static class MultipartUploader extends AbstractContractMultipartUploaderTest {
    @Override protected AbstractFSContract createContract(Configuration conf) { return new Contract(conf); }
    @Override protected int partSizeInBytes() { return 1024; }
    @Override protected boolean finalizeConsumesUploadIdImmediately() { return true; }
    @Override protected boolean supportsConcurrentUploadsToSamePath() { return true; }
  }

  @ParameterizedClass(name = "{0}")
  @MethodSource("params")
  static class VectoredRead extends AbstractContractVectoredReadTest {
    VectoredRead(String bufferType) { super(bufferType); }

    /** Each case writes its 128 KiB file anew. Ranges cross eight blocks as well as they cross 128. */
    @Override protected AbstractFSContract createContract(Configuration conf) {
      Contract contract = new Contract(conf);
      conf.setInt("dfs.blocksize", 16 * 1024);
      conf.setBoolean("fs." + server.getScheme() + ".impl.disable.cache", true);
      return contract;
    }
  }

  /** The older contract, which is one class. */
  static class Base extends FileSystemContractBaseTest {
    @BeforeEach
    void connect() throws IOException {
      Configuration conf = new Configuration();
      conf.set("fs.permissions.umask-mode", TEST_UMASK);
      fs = FileSystem.newInstance(server, conf);
    }
  }
}
