import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Consumer;

/** Writes a seeded input of whole records, just under a size, on every core: {@code KIND BYTES FILE}. */
public final class Inputs {
  private static final int CHUNK = 4_000_000;

  private Inputs() {}

  public static void main(String[] args) throws IOException {
    String kind = args[0];
    long bytes = Long.parseLong(args[1]);
    Consumer<Chunk> record = kind.equals("noise") ? null : new Records(kind).writer(kind);
    int cores = Runtime.getRuntime().availableProcessors();
    ExecutorService pool = Executors.newFixedThreadPool(cores);
    Queue<CompletableFuture<Chunk>> pending = new ArrayDeque<>();
    try (OutputStream out = new FileOutputStream(args[2])) {
      for (long start = 0; start < bytes || !pending.isEmpty(); start += CHUNK) {
        if (start < bytes) {
          Chunk chunk = new Chunk(start, (int) Math.min(CHUNK, bytes - start));
          pending.add(CompletableFuture.supplyAsync(() -> record == null ? chunk.noise() : chunk.lines(record), pool));
        }
        if (start >= bytes || pending.size() > 2 * cores) {
          pending.remove().join().writeTo(out);
        }
      }
    } finally {
      pool.shutdownNow();
    }
  }
}
