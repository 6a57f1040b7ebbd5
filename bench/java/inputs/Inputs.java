import java.io.IOException;
import java.io.OutputStream;
import java.io.Writer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.SplittableRandom;

/** Writes a seeded input of whole records, just under a size: {@code KIND BYTES FILE}. */
public final class Inputs {
  private static final int VOCABULARY = 1 << 20;

  private final SplittableRandom random = new SplittableRandom(1);
  private final StringBuilder line = new StringBuilder();
  private final String[] words = new String[VOCABULARY];

  private Inputs() {}

  public static void main(String[] args) throws IOException {
    Inputs inputs = new Inputs();
    long bytes = Long.parseLong(args[1]);
    Path file = Path.of(args[2]);
    switch (args[0]) {
      case "noise" -> inputs.writeNoise(bytes, file);
      case "text" -> inputs.writeLines(inputs::text, bytes, file);
      case "lines" -> inputs.writeLines(inputs::sortable, bytes, file);
      case "pairs" -> inputs.writeLines(inputs::pair, bytes, file);
      case "calls" -> inputs.writeLines(inputs::call, bytes, file);
      case "views" -> inputs.writeLines(inputs::view, bytes, file);
      default -> throw new IllegalArgumentException(args[0]);
    }
  }

  private void writeNoise(long bytes, Path file) throws IOException {
    byte[] chunk = new byte[1 << 20];
    try (OutputStream out = Files.newOutputStream(file)) {
      for (long left = bytes; left > 0; left -= chunk.length) {
        random.nextBytes(chunk);
        out.write(chunk, 0, (int) Math.min(left, chunk.length));
      }
    }
  }

  private void writeLines(Runnable record, long bytes, Path file) throws IOException {
    try (Writer out = Files.newBufferedWriter(file, StandardCharsets.US_ASCII)) {
      for (long left = bytes; ; left -= line.length()) {
        line.setLength(0);
        record.run();
        if (line.append('\n').length() > left) {
          return;
        }
        out.append(line);
      }
    }
  }

  /** A word of 2 to 11 letters, whose rank follows Zipf's law with s = 1. */
  private String word() {
    int rank = (int) Math.pow(VOCABULARY, random.nextDouble());
    if (words[rank] == null) {
      // Two words seldom collide when the rare ones, which are most of them, are the longer.
      int shortest = rank < 1000 ? 2 : 5;
      words[rank] = letters(random.nextInt(shortest, shortest + 7));
    }
    return words[rank];
  }

  private String letters(int count) {
    char[] letters = new char[count];
    for (int n = 0; n < count; n++) {
      letters[n] = (char) ('a' + random.nextInt(26));
    }
    return new String(letters);
  }

  private String address() {
    return "10.0." + random.nextInt(256) + "." + random.nextInt(256);
  }

  private void text() {
    line.append(word());
    for (int n = 1; n < 16; n++) {
      line.append(' ').append(word());
    }
  }

  private void sortable() {
    line.append(letters(10)).append(letters(1).repeat(89));
  }

  private void pair() {
    line.append("sensor-").append(word()).append('\t').append(random.nextInt());
  }

  /** id, phone, address, site, bytes up, bytes down, status. */
  private void call() {
    line.append(1_363_157_000_000L + random.nextInt(1_000_000)).append('\t')
        .append(random.nextInt(134, 141)).append(10_000_000 + random.nextInt(30_000)).append('\t')
        .append(address()).append('\t')
        .append(word()).append(".example\t")
        .append(random.nextInt(10_000)).append('\t')
        .append(random.nextInt(100_000)).append("\t200");
  }

  /** 36 fields, of which 1 is the URL and 23 the province. */
  private void view() {
    line.append(random.nextLong(Long.MAX_VALUE)).append("\thttp://shop.example/").append(word());
    for (int field = 2; field < 36; field++) {
      line.append('\t').append(field == 23 ? Integer.toString(random.nextInt(1, 35)) : field % 3 == 0 ? "" : word());
    }
  }
}
