import com.google.gson.Gson;
import java.io.IOException;
import java.net.URI;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.ipc.RemoteException;

/**
 * Does the same random operations on two servers: {@code EXPECTED_URL ACTUAL_URL FIRST_SEED SEEDS STEPS}.
 * Each seed works in a folder of its own, stops at the first difference, and prints a line of JSON.
 */
public final class Differential {
  static final String SUPERUSER = System.getProperty("user.name");

  private final Server expected;
  private final Server actual;
  private final List<String> changes = new ArrayList<>();

  private Differential(Server expected, Server actual) {
    this.expected = expected;
    this.actual = actual;
  }

  public static void main(String[] args) throws Exception {
    Server expected = new Server(URI.create(args[0]));
    Server actual = new Server(URI.create(args[1]));
    long first = Long.parseLong(args[2]);
    for (long seed = first; seed < first + Long.parseLong(args[3]); seed++) {
      Path root = new Path("/differential-" + actual.uri.getScheme() + "/" + seed);
      String difference = new Differential(expected, actual).play(seed, root, Integer.parseInt(args[4]));
      String status = difference.isEmpty() ? "passed" : "failed";
      System.out.println(new Gson().toJson(Map.of("case", "seed " + seed, "status", status, "detail", difference)));
    }
    Runtime.getRuntime().halt(0);
  }

  /** The first difference, with the changes that led to it, or "" if there is none. */
  private String play(long seed, Path root, int steps) throws Exception {
    for (Server server : List.of(expected, actual)) {
      server.as(SUPERUSER).mkdirs(root);
      server.as(SUPERUSER).setPermission(root, new FsPermission((short) 0777));
    }
    Operations operations = new Operations(new Random(seed), root, actual.uri.getScheme().equals("webhdfs"));
    Operations.Step snapshot = new Operations.Step(SUPERUSER, "the tree", false, fs -> Views.tree(fs, root));
    String difference = "";
    for (int n = 0; n < steps && difference.isEmpty(); n++) {
      int before = changes.size();
      difference = compare(operations.next());
      if (changes.size() > before) {
        operations.know(Views.paths(expected.as(SUPERUSER), root));
        difference = compare(snapshot);
      }
    }
    return difference;
  }

  private String compare(Operations.Step step) throws Exception {
    Answer want = expected.answer(step);
    Answer got = actual.answer(step);
    String label = step.user() + ": " + step.label();
    if (!want.result().equals(got.result())) {
      List<String> recent = changes.subList(Math.max(0, changes.size() - 5), changes.size());
      return label + "\n  HDFS: " + want.without(got) + "\n  dfs:  " + got.without(want)
          + "\n  last changes:\n    " + String.join("\n    ", recent);
    }
    if (step.mutates() && want.message() == null) {
      changes.add(label);
    }
    return "";
  }

  /** A value or an exception's class. The exception's message is shown but not compared. */
  private record Answer(String result, String message) {
    /** The lines that `other` lacks. */
    String without(Answer other) {
      List<String> shared = other.result.lines().toList();
      String own = String.join("\n        ", result.lines().filter(line -> !shared.contains(line)).toList());
      return message == null ? own : own + ": " + message.lines().findFirst().orElse("");
    }
  }

  /** One server, with a client for each user. */
  private static final class Server {
    private final URI uri;
    private final Map<String, FileSystem> clients = new HashMap<>();

    Server(URI uri) {
      this.uri = uri;
    }

    FileSystem as(String user) throws IOException, InterruptedException {
      if (!clients.containsKey(user)) {
        Configuration conf = new Configuration();
        // HDFS often answers "not yet" to close; the default wait would be most of the run.
        conf.setInt("dfs.client.block.write.locateFollowingBlock.initial.delay.ms", 2);
        conf.setInt("dfs.client.block.write.locateFollowingBlock.retries", 13);
        clients.put(user, FileSystem.newInstance(uri, conf, user));
      }
      return clients.get(user);
    }

    Answer answer(Operations.Step step) throws InterruptedException {
      try {
        return new Answer(String.valueOf(step.action().run(as(step.user()))), null);
      } catch (IOException | RuntimeException thrown) {
        String name = thrown instanceof RemoteException remote ? remote.getClassName() : thrown.getClass().getName();
        String message = String.valueOf(thrown.getMessage());
        // Scripts and people match on this message, so it is part of the result.
        boolean denial = message.startsWith("Permission denied: user=");
        return new Answer(denial ? name + ": " + message.lines().findFirst().orElseThrow() : name, denial ? "" : message);
      }
    }
  }
}
