//! Every command: its name, its syntax, its help and the function that runs it.

use std::fmt::Write;
use std::path::PathBuf;

use super::commands::{acl, edit, find, ls, permissions, read, remove, space, status, transfer, xattr};
use super::failure::{Outcome, misuse, unsupported};
use super::session::Shell;

type Run = fn(&Shell, &[String]) -> Outcome;

pub struct Command {
    pub name: &'static str,
    syntax: &'static str,
    about: &'static str,
    pub run: Run,
}

const fn command(name: &'static str, run: Run, syntax: &'static str, about: &'static str) -> Command {
    Command { name, syntax, about, run }
}

const PUT: &str = "[-f] [-p] [-d] [-t <thread count>] [-q <thread pool queue size>] <localsrc> ... <dst>";
const GET: &str =
    "[-f] [-p] [-crc] [-ignoreCrc] [-t <thread count>] [-q <thread pool queue size>] <src> ... <localdst>";

/// The commands that `help` lists.
#[rustfmt::skip]
const COMMANDS: &[Command] = &[
    command("appendToFile", transfer::append_to_file, "[-n] <localsrc> ... <dst>",
        "Adds local files, or stdin if the source is -, to the end of <dst>. Creates <dst> if it is missing.
         -n  start a new block instead of filling the last one"),
    command("cat", read::cat, "[-ignoreCrc] <src> ...",
        "Prints files as they are stored.
         -ignoreCrc  do not verify checksums, to salvage a damaged file"),
    command("checksum", read::checksum, "[-v] <src> ...",
        "Prints each file's checksum. It depends on the block size, unless you pass
         -D dfs.checksum.combine.mode=COMPOSITE_CRC.
         -v  print the block size too"),
    command("chgrp", permissions::chgrp, "[-R] GROUP PATH...",
        "Sets the group.
         -R  of everything below too"),
    command("chmod", permissions::chmod, "[-R] <MODE[,MODE]... | OCTALMODE> PATH...",
        "Sets the mode: octal (750, 1777) or symbolic (u+x,go-w), with the rights r, w, x, X and t.
         -R  of everything below too"),
    command("chown", permissions::chown, "[-R] [OWNER][:[GROUP]] PATH...",
        "Sets the owner, the group or both. Only the superuser may change an owner.
         -R  of everything below too"),
    command("concat", edit::concat, "<target path> <src path> <src path> ...",
        "Moves the blocks of the sources to the end of the target, and removes the sources. No data is copied.
         All must be in one directory."),
    command("copyFromLocal", transfer::put, PUT, "Another name for put."),
    command("copyToLocal", transfer::get, GET, "Another name for get."),
    command("count", space::count, "[-q] [-h] [-v] [-u] [-x] <path> ...",
        "Prints the number of directories, files and bytes under each path.
         -q  start with the quotas, and what is left of them
         -u  print only those
         -h  print sizes like 1.5 M
         -v  print a heading
         -x  leave out snapshots (dfs has none)"),
    command("cp", transfer::cp,
        "[-f] [-p | -p[topax]] [-d] [-t <thread count>] [-q <thread pool queue size>] <src> ... <dst>",
        "Copies files and directories within a cluster, between clusters, or to and from file: paths.
         -f  replace files that exist
         -p  keep times (t), owner (o), mode (p), ACL (a), extended attributes (x); alone it means -ptop
         -d  write under the final name from the start
         -t  files to copy at once (16)
         -q  files that may wait for a thread (1024)"),
    command("df", space::df, "[-h] [<path> ...]",
        "Prints the size of the filesystem, and how much is used and free.
         -h  print sizes like 1.5 M"),
    command("du", space::du, "[-s] [-h] [-v] [-x] <path> ...",
        "Prints the size of each entry of a directory, and the space that all its replicas take.
         -s  print one line for each path, not one for each entry
         -h  print sizes like 1.5 M
         -v  print a heading
         -x  leave out snapshots (dfs has none)"),
    command("expunge", remove::expunge, "[-immediate] [-fs <path>]",
        "Deletes your trash checkpoints that are older than fs.trash.interval, and makes a new one.
         -immediate  empty the whole trash now
         -fs         the cluster, if not the default one"),
    command("find", find::find, "<path> ... <expression> ...",
        "Prints the paths, at or below those given, that pass every test. -a and -and may stand between tests.
         -name GLOB   the name matches
         -iname GLOB  the name matches, in upper or lower case
         -print       print the path and a newline (the default)
         -print0      print the path and a zero byte"),
    command("get", transfer::get, GET,
        "Copies files and directories to the local disk. A file takes its name only once it is whole.
         -f          replace files that exist
         -p          keep times, owner and mode
         -crc        write Hadoop's .NAME.crc beside each file
         -ignoreCrc  do not verify checksums, to salvage a damaged file
         -t          files to copy at once (16)
         -q          files that may wait for a thread (1024)"),
    command("getfacl", acl::getfacl, "[-R] <path>",
        "Prints the access control list, with the default one for a directory.
         -R  of everything below too"),
    command("getfattr", xattr::getfattr, "[-R] {-n name | -d} [-e en] <path>",
        "Prints extended attributes.
         -n  the one with this name
         -d  all that you may read
         -e  show values as text, hex or base64
         -R  of everything below too"),
    command("getmerge", transfer::getmerge, "[-nl] [-skip-empty-file] <src> <localdst>",
        "Joins files, or those directly in a directory, in order of name, into one local file, which it replaces.
         -nl               add a newline after each file
         -skip-empty-file  but not after an empty one"),
    command("head", read::head, "<file>", "Prints the first 1024 bytes of a file."),
    command("help", help, "[cmd ...]", "Explains the given commands, or all of them."),
    command("ls", ls::ls, "[-C] [-d] [-h] [-q] [-R] [-t] [-S] [-r] [-u] [<path> ...]",
        "Lists mode, replicas, owner, group, size, time and path. Without a path, lists /user/<you>.
         -C  print only the paths
         -d  list a directory itself, not its entries
         -h  print sizes like 1.5 M
         -q  print ? for unprintable characters
         -R  list everything below
         -t  newest first
         -S  largest first
         -r  reverse the order
         -u  show and sort by the time of last access"),
    command("mkdir", edit::mkdir, "[-p] <path> ...",
        "Makes directories.
         -p  make missing parents too, and accept a directory that exists"),
    command("moveFromLocal", transfer::move_from_local, "[-f] [-p] [-d] <localsrc> ... <dst>",
        "Like put, and then deletes each source that was copied whole and has not changed since."),
    command("mv", transfer::mv, "<src> ... <dst>",
        "Renames a path, or moves paths into a directory, within one filesystem. Never replaces anything."),
    command("put", transfer::put, PUT,
        "Copies local files and directories, or stdin if the source is -, to the cluster. A file takes its name only
         once it is whole. -D dfs.replication=N and -D dfs.blocksize=SIZE set its layout.
         -f  replace files that exist
         -p  keep times, owner and mode
         -d  write under the final name from the start
         -t  files to copy at once (16)
         -q  files that may wait for a thread (1024)"),
    command("rm", remove::rm, "[-f] [-r|-R] [-skipTrash] [-safely] <src> ...",
        "Deletes files, or moves them to the trash if fs.trash.interval is set.
         -f          accept a path that does not exist
         -r, -R      delete directories with all that they hold
         -skipTrash  delete at once
         -safely     ask first if there are more files than hadoop.shell.safely.delete.limit.num.files (100)"),
    command("rmdir", remove::rmdir, "[--ignore-fail-on-non-empty] <dir> ...", "Deletes empty directories."),
    command("setfacl", acl::setfacl, "[-R] [{-b|-k} {-m|-x <acl_spec>} <path>]|[--set <acl_spec> <path>]",
        "Changes an access control list. A spec looks like user:etl:rw-,default:group:ops:r-x.
         -m     add or change these entries
         -x     remove these entries, named without their rights
         --set  replace the list; it needs entries for user, group and other
         -k     remove the default entries
         -b     remove all but owner, group and other
         -R     of everything below too"),
    command("setfattr", xattr::setfattr, "{-n name [-v value] | -x name} <path>",
        "Changes an extended attribute, such as user.origin.
         -n  set the one with this name
         -v  to this value: text, \"text\", 0xHEX or 0sBASE64
         -x  remove the one with this name"),
    command("setrep", edit::setrep, "[-R] [-w] <rep> <path> ...",
        "Sets the number of replicas of a file, or of every file below a directory.
         -w  wait until every block has that many
         -R  changes nothing: directories are always walked"),
    command("stat", status::stat, "[format] <path> ...",
        "Prints facts about paths in a format, by default %y. Times are in UTC.
         %n name   %F type       %b bytes   %o block size   %r replicas
         %u owner  %g group      %a mode in octal           %A mode in letters
         %y, %x    time of last change, of last access      %Y, %X the same in milliseconds since 1970"),
    command("tail", read::tail, "[-f] [-s <sleep interval>] <file>",
        "Prints the last 1024 bytes of a file.
         -f  go on printing what is added
         -s  milliseconds between looks (5000)"),
    command("test", status::test, "-[defswrz] <path>",
        "Exits with 0 if the path exists (-e), is a directory (-d), is a file (-f), is not empty (-s), is empty (-z),
         or may be read (-r) or written (-w) by you; else with 1."),
    command("text", read::text, "[-ignoreCrc] <src> ...",
        "Prints files, decoding gzip, bzip2, zstd, .deflate, .snappy, .lz4 and SequenceFiles.
         -ignoreCrc  do not verify the cluster's checksums, to salvage a damaged file"),
    command("touch", edit::touch, "[-a] [-m] [-t TIMESTAMP (yyyyMMdd:HHmmss) ] [-c] <path> ...",
        "Sets the times of paths to now, and creates those that are missing as empty files.
         -a  only the time of last access
         -m  only the time of last change
         -t  this local time, not now
         -c  create nothing"),
    command("touchz", edit::touchz, "<path> ...", "Creates empty files. A file that exists and is not empty is an error."),
    command("truncate", edit::truncate, "[-w] <length> <path> ...",
        "Cuts files to a length in bytes.
         -w  wait until the last block has been cut and the file can be written again"),
    command("usage", usage, "[cmd ...]", "Prints the syntax of the given commands, or of all of them."),
];

/// Old spellings, and commands that are known only so that they can be refused by name.
#[rustfmt::skip]
const UNLISTED: &[Command] = &[
    command("dus", |shell, args| deprecated(shell, "du -s", space::du, args), "", "An old name for du -s."),
    command("lsr", |shell, args| deprecated(shell, "ls -R", ls::ls, args), "", "An old name for ls -R."),
    command("rmr", |shell, args| deprecated(shell, "-rm -r", remove::rm, args), "", "An old name for rm -r."),
    command("moveToLocal", |_, _| Err(dfs_client::Error::io("Option '-moveToLocal' is not implemented yet.").into()),
        "<src> <localdst>", "Not implemented, as in Hadoop. Use get, then rm."),
    command("createSnapshot", |_, _| Err(unsupported("snapshots")), "<snapshotDir> [<snapshotName>]", NO_SNAPSHOTS),
    command("deleteSnapshot", |_, _| Err(unsupported("snapshots")), "<snapshotDir> <snapshotName>", NO_SNAPSHOTS),
    command("renameSnapshot", |_, _| Err(unsupported("snapshots")), "<snapshotDir> <oldName> <newName>", NO_SNAPSHOTS),
];

const NO_SNAPSHOTS: &str = "Refused: dfs has no snapshots.";

const GENERIC_OPTIONS: &str = "
Generic options:
  -D key=value  a setting, by Hadoop's name for it
  -fs URL       the cluster; else $DFS_URL, else fs.defaultFS, else hdfs://127.0.0.1:8020
  -conf FILE    more settings, in Hadoop's XML
";

/// The command `name`, which may have its dash.
pub fn find(name: &str) -> Option<&'static Command> {
    COMMANDS.iter().chain(UNLISTED).find(|command| command.name == name.strip_prefix('-').unwrap_or(name))
}

/// The name of each listed command, its syntax, and what it does.
pub fn summaries() -> impl Iterator<Item = [&'static str; 3]> {
    COMMANDS.iter().map(|command| [command.name, command.syntax, command.about])
}

impl Command {
    fn synopsis(&self) -> String {
        format!("-{} {}", self.name, self.syntax).trim_end().to_owned()
    }

    pub fn usage(&self) -> String {
        format!("{} {}", usage_prefix(), self.synopsis())
    }

    pub fn help(&self) -> String {
        let about = self.about.lines().map(|line| format!("  {}\n", line.trim_start())).collect::<String>();
        format!("{} :\n{about}{}", self.synopsis(), crate::examples::of(&format!("dfs {}", self.name)))
    }
}

/// Names the program as the user called it.
fn usage_prefix() -> &'static str {
    match std::env::args_os().next().map(PathBuf::from) {
        Some(program) if program.ends_with("hadoop") || program.ends_with("hdfs") => {
            "Usage: hadoop fs [generic options]"
        }
        _ => "Usage: dfs [generic options]",
    }
}

/// The syntax of every command.
pub fn overview() -> String {
    let mut text = format!("{}\n", usage_prefix());
    for command in COMMANDS {
        let _ = writeln!(text, "\t[{}]", command.synopsis());
    }
    text + GENERIC_OPTIONS
}

fn named(name: &str) -> Outcome<&'static Command> {
    find(name).ok_or_else(|| misuse(format!("`{name}': Unknown command")))
}

fn usage(shell: &Shell, names: &[String]) -> Outcome {
    if names.is_empty() {
        return shell.write(overview().as_bytes());
    }
    names.iter().try_for_each(|name| shell.print(named(name)?.usage()))
}

fn help(shell: &Shell, names: &[String]) -> Outcome {
    if names.is_empty() {
        shell.write(overview().as_bytes())?;
        return COMMANDS.iter().try_for_each(|command| shell.write(format!("\n{}", command.help()).as_bytes()));
    }
    names.iter().try_for_each(|name| shell.write(named(name)?.help().as_bytes()))
}

/// Runs `run` with the flag that ends `replacement`.
fn deprecated(shell: &Shell, replacement: &str, run: Run, args: &[String]) -> Outcome {
    shell.warn(format_args!("DEPRECATED: Please use '{replacement}' instead."));
    let args: Vec<_> = replacement.split(' ').skip(1).map(str::to_owned).chain(args.iter().cloned()).collect();
    run(shell, &args)
}
