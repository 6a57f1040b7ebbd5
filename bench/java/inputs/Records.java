import java.util.SplittableRandom;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** What a line of each kind of input holds. */
final class Records {
  private final Vocabulary words;

  Records(String kind) {
    words = new Vocabulary(kind);
  }

  Consumer<Chunk> writer(String kind) {
    return switch (kind) {
      case "text", "long", "chinese" -> line -> text(line, () -> words.draw(line));
      // An odd factor maps different positions to different words, in no order.
      case "distinct" -> line -> text(line, () -> line.letters(line.position() * 0x9E3779B97F4A7C15L & (1L << 47) - 1, 10));
      case "hot" -> line -> text(line, () -> line.random.nextInt(10) == 0 ? words.draw(line) : words.put(line, 1));
      case "lines" -> line -> sortable(line, line.random.nextLong(Long.MAX_VALUE));
      case "sorted" -> line -> sortable(line, line.position());
      case "pairs" -> line -> words.draw(line.put("sensor-")).put('\t').number(line.random.nextInt());
      case "calls" -> this::call;
      case "views" -> this::view;
      default -> throw new IllegalArgumentException(kind);
    };
  }

  private static void text(Chunk line, Supplier<Chunk> putWord) {
    putWord.get();
    for (int n = 1; n < 16; n++) {
      line.put(' ');
      putWord.get();
    }
  }

  private static void sortable(Chunk line, long key) {
    line.letters(key, 10).repeat((char) ('a' + line.random.nextInt(26)), 89);
  }

  /** id, phone, address, site, bytes up, bytes down, status. */
  private void call(Chunk line) {
    SplittableRandom random = line.random;
    line.number(1_363_157_000_000L + random.nextInt(1_000_000)).put('\t')
        .number(random.nextInt(134, 141)).number(10_000_000 + random.nextInt(30_000))
        .put("\t10.0.").number(random.nextInt(256)).put('.').number(random.nextInt(256)).put('\t');
    words.draw(line).put(".example\t")
        .number(random.nextInt(10_000)).put('\t')
        .number(random.nextInt(100_000)).put("\t200");
  }

  /** 36 fields, of which 1 is the URL and 23 the province. */
  private void view(Chunk line) {
    line.number(line.random.nextLong(Long.MAX_VALUE)).put("\thttp://shop.example/");
    words.draw(line);
    for (int field = 2; field < 36; field++) {
      line.put('\t');
      if (field == 23) {
        line.number(line.random.nextInt(1, 35));
      } else if (field % 3 != 0) {
        words.draw(line);
      }
    }
  }
}
