import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.hadoop.fs.BlockLocation;
import org.apache.hadoop.fs.ContentSummary;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** Turns answers into text, leaving out what two servers cannot share: addresses, ids and the time. */
final class Views {
  /** Times that a test sets lie below this; a server's own clock is far above it. */
  static final int CHOSEN_TIMES = 1_000_000;

  private Views() {}

  static String status(FileStatus s) {
    return String.format(
        "%s %s%s%s %s:%s length=%d replication=%d block=%d modified=%s accessed=%s",
        s.getPath().toUri().getPath(), s.isDirectory() ? "d" : "-", s.getPermission(), s.hasAcl() ? "+" : "",
        s.getOwner(), s.getGroup(), s.getLen(), s.getReplication(), s.getBlockSize(),
        time(s.getModificationTime()), time(s.getAccessTime()));
  }

  private static String time(long millis) {
    return millis < CHOSEN_TIMES ? Long.toString(millis) : "now";
  }

  static String summary(ContentSummary s) {
    return List.of(s.getDirectoryCount(), s.getFileCount(), s.getLength(), s.getSpaceConsumed()).toString();
  }

  static String blocks(BlockLocation[] blocks) {
    return Arrays.stream(blocks).map(block -> block.getOffset() + "+" + block.getLength()).toList().toString();
  }

  static String xattrs(Map<String, byte[]> xattrs) {
    Map<String, String> sorted = new TreeMap<>();
    xattrs.forEach((name, value) -> sorted.put(name, value == null ? "" : HexFormat.of().formatHex(value)));
    return sorted.toString();
  }

  /** Everything below `root`, parents first. */
  static List<FileStatus> paths(FileSystem fs, Path root) throws IOException {
    List<FileStatus> found = new ArrayList<>();
    for (FileStatus child : fs.listStatus(root)) {
      found.add(child);
      if (child.isDirectory()) {
        found.addAll(paths(fs, child.getPath()));
      }
    }
    return found;
  }

  /** A line for each path below `root`. */
  static String tree(FileSystem fs, Path root) throws IOException {
    StringBuilder lines = new StringBuilder();
    for (FileStatus s : paths(fs, root)) {
      lines.append(status(s)).append(s.hasAcl() ? " " + fs.getAclStatus(s.getPath()).getEntries() : "").append('\n');
    }
    return lines.toString();
  }
}
