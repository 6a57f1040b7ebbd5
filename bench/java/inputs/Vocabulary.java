import java.nio.charset.StandardCharsets;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/** About a million words, each in a slot of one array that starts with its length, so a draw is one cache miss. */
final class Vocabulary {
  private static final int WORDS = 1 << 20;
  private static final int STEPS = 1 << 12;
  // The product of one of each is WORDS to a uniform power, at a fraction of the cost of Math.pow.
  private static final double[] COARSE = powers(1.0 / STEPS);
  private static final double[] FINE = powers(1.0 / STEPS / STEPS);

  private final int slot;
  private final byte[] slots;

  Vocabulary(String kind) {
    slot = kind.equals("long") ? 80 : 16;
    slots = new byte[WORDS * slot];
    SplittableRandom random = new SplittableRandom(1);
    for (int rank = 0; rank < WORDS; rank++) {
      // Two words seldom collide when the rare ones, which are most of them, are the longer.
      boolean common = rank < 1000;
      String word = switch (kind) {
        case "long" -> "http://shop.example/" + spell(random, 'a', 26, random.nextInt(10, 60));
        case "chinese" -> spell(random, '\u4e00', 3000, (common ? 1 : 2) + random.nextInt(3));
        default -> spell(random, 'a', 26, (common ? 2 : 5) + random.nextInt(7));
      };
      byte[] bytes = word.getBytes(StandardCharsets.UTF_8);
      slots[rank * slot] = (byte) bytes.length;
      System.arraycopy(bytes, 0, slots, rank * slot + 1, bytes.length);
    }
  }

  /** Adds a word whose rank follows Zipf's law with s = 1. */
  Chunk draw(Chunk line) {
    int bits = line.random.nextInt(STEPS * STEPS);
    return put(line, (int) (COARSE[bits / STEPS] * FINE[bits % STEPS]));
  }

  Chunk put(Chunk line, int rank) {
    return line.put(slots, rank * slot + 1, slot - 1, slots[rank * slot]);
  }

  private static double[] powers(double step) {
    return IntStream.range(0, STEPS).mapToDouble(n -> StrictMath.pow(WORDS, n * step)).toArray();
  }

  private static String spell(SplittableRandom random, char first, int alphabet, int count) {
    char[] letters = new char[count];
    for (int n = 0; n < count; n++) {
      letters[n] = (char) (first + random.nextInt(alphabet));
    }
    return new String(letters);
  }
}
