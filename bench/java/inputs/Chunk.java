import java.io.IOException;
import java.io.OutputStream;
import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.function.Consumer;

/** A stretch of an input, seeded by where it starts. */
final class Chunk {
  private static final int LONGEST_LINE = 4096;

  final SplittableRandom random;
  private final long start;
  private final int limit;
  private final byte[] bytes;
  private int length;

  Chunk(long start, int limit) {
    this.random = new SplittableRandom(start);
    this.start = start;
    this.limit = limit;
    this.bytes = new byte[limit + LONGEST_LINE];
  }

  Chunk noise() {
    random.nextBytes(bytes);
    length = limit;
    return this;
  }

  Chunk lines(Consumer<Chunk> record) {
    int whole = 0;
    while (length <= limit) {
      whole = length;
      record.accept(this);
      put('\n');
    }
    length = whole;
    return this;
  }

  void writeTo(OutputStream out) throws IOException {
    out.write(bytes, 0, length);
  }

  /** Rises through the whole input. */
  long position() {
    return start + length;
  }

  Chunk put(char ascii) {
    bytes[length++] = (byte) ascii;
    return this;
  }

  Chunk put(String ascii) {
    for (int n = 0; n < ascii.length(); n++) {
      put(ascii.charAt(n));
    }
    return this;
  }

  /** Copies {@code room} bytes and keeps {@code used} of them: a copy of a fixed size does not wait for the length. */
  Chunk put(byte[] source, int from, int room, int used) {
    System.arraycopy(source, from, bytes, length, room);
    length += used;
    return this;
  }

  Chunk number(long value) {
    return put(Long.toString(value));
  }

  /** The last {@code count} digits of {@code value} in base 26, as letters. */
  Chunk letters(long value, int count) {
    for (int n = count - 1; n >= 0; n--, value /= 26) {
      bytes[length + n] = (byte) ('a' + value % 26);
    }
    length += count;
    return this;
  }

  Chunk repeat(char ascii, int count) {
    Arrays.fill(bytes, length, length += count, (byte) ascii);
    return this;
  }
}
