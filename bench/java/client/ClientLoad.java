import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/**
 * Hadoop's client under load. Each line of stdin is {@code FOLDER_URL OPERATION COUNT FILES}, and is answered with the
 * seconds that it took. A large file has COUNT MiB; reads and stats go round FILES small files.
 */
public final class ClientLoad {
  private static final int THREADS = 16;
  private static final int SMALL = 4096;
  private static final int RANGE = 64 << 10;
  private static final byte[] CONTENT = new byte[1 << 20];
  private static final ExecutorService POOL = Executors.newFixedThreadPool(THREADS);

  private interface Step {
    boolean succeeds(int n) throws IOException;
  }

  private ClientLoad() {}

  public static void main(String[] args) {
    new Random(1).nextBytes(CONTENT);
    Configuration conf = new Configuration();
    // By default, a close that comes before HDFS's block reports sleeps 400 ms.
    conf.setInt("dfs.client.block.write.locateFollowingBlock.initial.delay.ms", 10);
    conf.setInt("dfs.client.block.write.locateFollowingBlock.retries", 12);
    BufferedReader commands = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    System.out.println("ready");
    try {
      for (String line = commands.readLine(); line != null; line = commands.readLine()) {
        String[] words = line.split(" ");
        FileSystem fs = FileSystem.get(URI.create(words[0]), conf);
        long start = System.nanoTime();
        perform(fs, new Path(words[0]), words[1], Integer.parseInt(words[2]), Integer.parseInt(words[3]));
        System.out.println((System.nanoTime() - start) / 1e9);
      }
    } catch (Exception thrown) {
      thrown.printStackTrace();
    }
    Runtime.getRuntime().halt(0);
  }

  private static void perform(FileSystem fs, Path folder, String operation, int count, int files) throws Exception {
    switch (operation) {
      case "write" -> write(fs, new Path(folder, "large"), CONTENT.length, count);
      case "read" -> require(reads(fs, new Path(folder, "large"), CONTENT.length, count));
      case "ranges" -> readRanges(fs, new Path(folder, "large"), count);
      case "create" -> inParallel(count, n -> write(fs, new Path(folder, "small/" + n), SMALL, 1));
      case "open" -> inParallel(count, n -> reads(fs, new Path(folder, "small/" + n % files), SMALL, 1));
      case "stat" -> inParallel(count, n -> fs.getFileStatus(new Path(folder, "small/" + n % files)).getLen() == SMALL);
      case "mkdirs" -> inParallel(count, n -> fs.mkdirs(new Path(folder, "tree/a" + n)));
      case "rename" -> inParallel(count, n -> fs.rename(new Path(folder, "tree/a" + n), new Path(folder, "tree/b" + n)));
      case "delete" -> inParallel(count, n -> fs.delete(new Path(folder, "tree/b" + n), false));
      case "clear" -> require(fs.delete(folder, true));
      default -> throw new IllegalArgumentException(operation);
    }
  }

  private static boolean write(FileSystem fs, Path path, int length, int times) throws IOException {
    try (OutputStream out = fs.create(path)) {
      for (int n = 0; n < times; n++) {
        out.write(CONTENT, 0, length);
      }
    }
    return true;
  }

  private static boolean reads(FileSystem fs, Path path, int length, int times) throws IOException {
    byte[] buffer = new byte[length];
    try (InputStream in = fs.open(path)) {
      for (int n = 0; n < times; n++) {
        if (in.readNBytes(buffer, 0, length) != length || !Arrays.equals(buffer, 0, length, CONTENT, 0, length)) {
          return false;
        }
      }
      return in.read() == -1;
    }
  }

  private static void readRanges(FileSystem fs, Path path, int count) throws Exception {
    long mibs = fs.getFileStatus(path).getLen() / CONTENT.length;
    try (FSDataInputStream in = fs.open(path)) {
      inParallel(count, n -> {
        byte[] buffer = new byte[RANGE];
        int at = ThreadLocalRandom.current().nextInt(CONTENT.length - RANGE);
        in.readFully(ThreadLocalRandom.current().nextLong(mibs) * CONTENT.length + at, buffer);
        return Arrays.equals(buffer, 0, RANGE, CONTENT, at, at + RANGE);
      });
    }
  }

  private static void inParallel(int count, Step step) throws Exception {
    AtomicInteger next = new AtomicInteger();
    List<Callable<Void>> workers = new ArrayList<>();
    for (int thread = 0; thread < THREADS; thread++) {
      workers.add(() -> {
        for (int n = next.getAndIncrement(); n < count; n = next.getAndIncrement()) {
          require(step.succeeds(n));
        }
        return null;
      });
    }
    for (Future<Void> worker : POOL.invokeAll(workers)) {
      worker.get();
    }
  }

  private static void require(boolean right) throws IOException {
    if (!right) {
      throw new IOException("the server gave a wrong answer");
    }
  }
}
