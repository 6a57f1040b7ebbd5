import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeSet;
import java.util.concurrent.locks.LockSupport;
import org.apache.hadoop.fs.CreateFlag;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Options;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.XAttrSetFlag;
import org.apache.hadoop.fs.permission.AclEntry;
import org.apache.hadoop.fs.permission.FsAction;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.DistributedFileSystem;

/** A seeded stream of operations on a small tree, so that they often collide. */
final class Operations {
  /** Accounts that Linux systems have, so that both servers find the same groups for them. */
  private static final List<String> USERS = List.of("daemon", "bin", "nobody", Differential.SUPERUSER);
  private static final List<String> GROUPS = List.of("daemon", "bin", "supergroup");
  private static final List<String> NAMES = List.of("a", "b", "c");
  private static final List<String> XATTRS = List.of("user.x", "user.x", "user.y", "trusted.z", "system.s");
  private static final List<Integer> MODES = List.of(0777, 0777, 01777, 0775, 0755, 0770, 0711, 0700, 0666, 0644, 0333);
  private static final int BLOCK = 1024;

  interface Action {
    Object run(FileSystem fs) throws IOException;
  }

  interface Change {
    void run(FileSystem fs) throws IOException;
  }

  record Step(String user, String label, boolean mutates, Action action) {}

  private final Random random;
  private final Path root;
  private final boolean web;
  private List<FileStatus> known = List.of();
  private String user;

  /** With `web`, leaves out what Hadoop's WebHDFS client cannot ask for. */
  Operations(Random random, Path root, boolean web) {
    this.random = random;
    this.root = root;
    this.web = web;
  }

  /** Tells what exists, so that most operations can aim at it. */
  void know(List<FileStatus> paths) {
    known = paths;
  }

  Step next() {
    user = pick(USERS);
    return switch (random.nextInt(10)) {
      case 0, 1, 2 -> grow();
      case 3 -> reshape();
      case 4 -> rewrite();
      case 5, 6 -> annotate();
      default -> inspect();
    };
  }

  private Step grow() {
    Path path = random.nextInt(5) == 0 ? existing() : fresh();
    FsPermission mode = mode();
    if (random.nextBoolean()) {
      return asking("mkdirs " + path + " " + mode, true, fs -> fs.mkdirs(path, mode));
    }
    byte[] content = content();
    boolean overwrite = random.nextBoolean();
    short replicas = (short) (1 + random.nextInt(3));
    String what = " " + path + " " + mode + " overwrite=" + overwrite + " length=" + content.length;
    if (random.nextInt(4) == 0) {
      EnumSet<CreateFlag> flags = EnumSet.of(CreateFlag.CREATE, overwrite ? CreateFlag.OVERWRITE : CreateFlag.CREATE);
      return changing("createNonRecursive" + what,
          fs -> write(fs.createNonRecursive(path, mode, flags, 4096, replicas, BLOCK, null), content));
    }
    return changing("create" + what, fs -> write(fs.create(path, mode, overwrite, 4096, replicas, BLOCK, null), content));
  }

  private Step reshape() {
    Path from = existing();
    Path to = random.nextBoolean() ? existing() : fresh();
    boolean force = random.nextBoolean();
    Options.Rename option = force ? Options.Rename.OVERWRITE : Options.Rename.NONE;
    return switch (random.nextInt(web ? 2 : 3)) {
      case 0 -> asking("delete " + from + " recursive=" + force, true, fs -> fs.delete(from, force));
      case 1 -> asking("rename " + from + " " + to, true, fs -> fs.rename(from, to));
      default -> changing("rename2 " + from + " " + to + " " + option,
          fs -> ((DistributedFileSystem) fs).rename(from, to, option));
    };
  }

  private Step rewrite() {
    Path path = existing();
    Path sibling = new Path(path.getParent(), pick(NAMES));
    byte[] content = content();
    short replicas = (short) (1 + random.nextInt(3));
    return switch (random.nextInt(web ? 3 : 4)) {
      case 0 -> changing("append " + path + " length=" + content.length, fs -> append(fs, path, content));
      case 1 -> changing("concat " + path + " " + sibling, fs -> fs.concat(path, new Path[] {sibling}));
      case 2 -> asking("setReplication " + path + " " + replicas, true, fs -> fs.setReplication(path, replicas));
      default -> changing("truncate " + path + " " + content.length, fs -> truncate(fs, path, content.length));
    };
  }

  private Step annotate() {
    Path path = existing();
    FsPermission mode = mode();
    String owner = random.nextBoolean() ? pick(USERS) : null;
    String group = owner == null || random.nextBoolean() ? pick(GROUPS) : null;
    long modified = random.nextBoolean() ? random.nextInt(Views.CHOSEN_TIMES) : -1;
    long accessed = random.nextBoolean() ? random.nextInt(Views.CHOSEN_TIMES) : -1;
    String name = pick(XATTRS);
    byte[] value = {(byte) random.nextInt(256)};
    EnumSet<XAttrSetFlag> flags = EnumSet.of(pick(List.of(XAttrSetFlag.values())), pick(List.of(XAttrSetFlag.values())));
    List<AclEntry> entries = AclEntry.parseAclSpec(aclSpec(true), true);
    List<AclEntry> names = AclEntry.parseAclSpec(aclSpec(false), false);
    List<AclEntry> whole = new ArrayList<>(AclEntry.parseAclSpec("user::rwx,group::r-x,other::rwx", true));
    whole.addAll(entries);
    return switch (random.nextInt(13)) {
      case 0, 1 -> changing("setPermission " + path + " " + mode, fs -> fs.setPermission(path, mode));
      case 2 -> changing("setOwner " + path + " " + owner + ":" + group, fs -> fs.setOwner(path, owner, group));
      case 3 -> changing("setTimes " + path + " " + modified + " " + accessed, fs -> fs.setTimes(path, modified, accessed));
      case 4, 5 -> changing("setXAttr " + path + " " + name + " " + flags, fs -> fs.setXAttr(path, name, value, flags));
      case 6 -> changing("removeXAttr " + path + " " + name, fs -> fs.removeXAttr(path, name));
      case 7, 8 -> changing("modifyAclEntries " + path + " " + entries, fs -> fs.modifyAclEntries(path, entries));
      case 9 -> changing("removeAclEntries " + path + " " + names, fs -> fs.removeAclEntries(path, names));
      case 10 -> changing("setAcl " + path + " " + whole, fs -> fs.setAcl(path, whole));
      case 11 -> changing("removeDefaultAcl " + path, fs -> fs.removeDefaultAcl(path));
      default -> changing("removeAcl " + path, fs -> fs.removeAcl(path));
    };
  }

  private Step inspect() {
    Path path = existing();
    FsAction access = pick(List.of(FsAction.values()));
    String name = pick(XATTRS);
    return switch (random.nextInt(11)) {
      case 0 -> asking("getFileStatus " + path, false, fs -> Views.status(fs.getFileStatus(path)));
      case 1 -> asking("listStatus " + path, false, fs -> Arrays.stream(fs.listStatus(path)).map(Views::status).toList());
      case 2 -> asking("getContentSummary " + path, false, fs -> Views.summary(fs.getContentSummary(path)));
      case 3 -> asking("getAclStatus " + path, false, fs -> fs.getAclStatus(path));
      case 4 -> asking("getXAttrs " + path, false, fs -> Views.xattrs(fs.getXAttrs(path)));
      case 5 -> asking("getXAttr " + path + " " + name, false, fs -> Arrays.toString(fs.getXAttr(path, name)));
      case 6 -> asking("listXAttrs " + path, false, fs -> new TreeSet<>(fs.listXAttrs(path)));
      case 7 -> changing("access " + path + " " + access, fs -> fs.access(path, access));
      // These three are changes because a read sets the access time.
      case 8 -> asking("getFileChecksum " + path, true, fs -> fs.getFileChecksum(reached(fs, path)));
      case 9 -> asking("blocks " + path, true, fs -> Views.blocks(fs.getFileBlockLocations(reached(fs, path), 0, 100 * BLOCK)));
      default -> asking("read " + path, true, fs -> read(fs, reached(fs, path)));
    };
  }

  private Step asking(String label, boolean mutates, Action action) {
    return new Step(user, label, mutates, action);
  }

  private Step changing(String label, Change change) {
    return asking(label, true, fs -> {
      change.run(fs);
      return "done";
    });
  }

  private <T> T pick(List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }

  /** Mostly a path that exists; its owner then often gets the turn. */
  private Path existing() {
    if (known.isEmpty() || random.nextInt(10) == 0) {
      return fresh();
    }
    FileStatus status = pick(known);
    if (random.nextInt(3) == 0) {
      user = status.getOwner();
    }
    return Path.getPathWithoutSchemeAndAuthority(status.getPath());
  }

  private Path fresh() {
    Path parent = known.isEmpty() || random.nextInt(3) == 0 ? root : existing();
    Path child = new Path(parent, pick(NAMES));
    return random.nextInt(5) == 0 ? new Path(child, pick(NAMES)) : child;
  }

  private FsPermission mode() {
    return new FsPermission(pick(MODES).shortValue());
  }

  private byte[] content() {
    byte[] bytes = new byte[random.nextBoolean() ? BLOCK * random.nextInt(3) : random.nextInt(3 * BLOCK)];
    random.nextBytes(bytes);
    return bytes;
  }

  private String aclSpec(boolean withAccess) {
    // HDFS takes some specs that name an entry twice, and dfs takes none.
    Map<String, String> entries = new LinkedHashMap<>();
    for (int n = random.nextInt(2); n >= 0; n--) {
      String who = pick(List.of("user:" + pick(USERS), "user:" + pick(USERS), "group:" + pick(GROUPS), "mask:", "group:"));
      String access = withAccess ? ":" + pick(List.of(FsAction.values())).SYMBOL : "";
      String name = (random.nextInt(3) == 0 ? "default:" : "") + who;
      entries.put(name, name + access);
    }
    return String.join(",", entries.values());
  }

  /** HDFS tells a reader what a path names before it checks the directories above; dfs checks them first. */
  private static Path reached(FileSystem fs, Path path) throws IOException {
    fs.exists(path);
    return path;
  }

  /** Over WebHDFS, HDFS takes the right to read too, because it looks where the blocks are to pick a datanode. */
  private void append(FileSystem fs, Path path, byte[] content) throws IOException {
    if (web) {
      fs.access(path, FsAction.READ);
    }
    write(fs.append(path), content);
  }

  private static void write(OutputStream stream, byte[] content) throws IOException {
    try (stream) {
      stream.write(content);
    }
  }

  private static String read(FileSystem fs, Path path) throws IOException {
    try (InputStream in = fs.open(path)) {
      byte[] content = in.readAllBytes();
      return content.length + " bytes, hash " + Arrays.hashCode(content);
    }
  }

  /** Whether a truncate is done at once is the server's choice, so this waits until it is. */
  private static void truncate(FileSystem fs, Path path, long length) throws IOException {
    long deadline = System.nanoTime() + 30_000_000_000L;
    boolean done = fs.truncate(path, length);
    while (!done) {
      if (System.nanoTime() > deadline) {
        throw new IOException("truncate did not finish");
      }
      LockSupport.parkNanos(5_000_000);
      done = ((DistributedFileSystem) fs).isFileClosed(path);
    }
  }
}
