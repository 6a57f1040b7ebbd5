//! Copies that are large, many, interrupted, damaged or between clusters.

use std::ffi::OsStr;
use std::fs;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{Cluster, files_under, random_bytes, terminal, wait_until};

fn names(cluster: &Cluster, directory: &str) -> String {
    cluster.dfs(&["ls", "-C", directory]).text()
}

/// More than a pipe holds, so a command that has taken them has opened its target and is reading.
const FIRST_BYTES: usize = 2 << 20;

/// Starts a `put` from stdin, gives it some bytes and lets it wait for more.
fn unfinished(put: &mut Command) -> Child {
    let mut put = put.stdin(Stdio::piped()).spawn().unwrap();
    put.stdin.as_mut().unwrap().write_all(&random_bytes(1, FIRST_BYTES)).unwrap();
    put
}

#[test]
fn a_tree_survives_put_cp_to_another_cluster_and_get() {
    let (first, second) = (Cluster::with(1, &[]), Cluster::with(1, &[]));
    let tree = first.local().join("tree");
    let odd =
        ["a b", "100%", "%20", "a+b&c", "名字", "[x]*?", "{a,b}", "back\\slash", "-dash", ".hidden", &"n".repeat(255)];
    let files =
        (0..100).map(|n| format!("d{}/e{}/f{n}", n % 3, n % 7)).chain(odd.map(|name| format!("odd {{1}}/{name}")));
    for (seed, name) in files.enumerate() {
        fs::create_dir_all(tree.join(&name).parent().unwrap()).unwrap();
        fs::write(tree.join(name), random_bytes(seed as u64, if seed == 1 { (2 << 20) + 1 } else { seed * 37 }))
            .unwrap();
    }
    fs::create_dir(tree.join("empty")).unwrap();

    first.dfs(&["-D", "dfs.blocksize=1m", "put", "tree", "/"]).ok();
    first.dfs(&["cp", "/tree", &format!("{}/copy", second.url())]).ok();
    second.dfs(&["get", "/copy"]).ok();

    let contents = |root: &std::path::Path| -> Vec<_> {
        let files = files_under(root).into_iter();
        files.map(|file| (file.strip_prefix(root).unwrap().to_owned(), fs::read(file).unwrap())).collect()
    };
    assert!(contents(&tree) == contents(&second.local().join("copy")));
    assert!(second.local().join("copy/empty").is_dir());
    assert_eq!(first.dfs(&["stat", "%o", "/tree/d1/e1/f1"]).text(), "1048576\n");
    first.dfs(&["mv", "/tree", &format!("{}/moved", second.url())]).fails_with("Does not match target filesystem");
}

#[test]
fn an_interrupted_copy_leaves_the_old_file_and_nothing_else() {
    let cluster = Cluster::with(1, &[]);
    cluster.put("/d/f", b"old");
    fs::write(cluster.local().join("f"), b"old").unwrap();
    let signals = [Signal::HUP, Signal::INT, Signal::TERM];
    // Children inherit an ignored signal, as under `nohup`, but not a handler.
    for signal in signals {
        signal_hook::flag::register_conditional_default(signal.as_raw(), Arc::new(true.into())).unwrap();
    }
    for target in ["/d/f".to_owned(), format!("file://{}/f", cluster.local().display())] {
        for signal in signals {
            let mut put = unfinished(&mut cluster.command(&["put", "-f", "-", &target]));
            kill_process(Pid::from_child(&put), signal).unwrap();
            // As after Ctrl-C on a pipeline, the input ends too: `wait` closes it.
            assert_eq!(put.wait().unwrap().signal(), Some(signal.as_raw()));
            assert_eq!(cluster.cat(&target), b"old");
        }
    }
    assert_eq!(names(&cluster, "/d"), "/d/f\n");
    assert_eq!(files_under(&cluster.local()).len(), 1);
}

#[test]
fn a_put_under_nohup_outlives_its_terminal() {
    let cluster = Cluster::with(1, &[]);
    let mut command = Command::new("nohup");
    command.args([env!("CARGO_BIN_EXE_dfs"), "put", "-", &format!("{}/f", cluster.url())]).stdout(Stdio::null());
    let mut put = unfinished(&mut command);
    kill_process(Pid::from_child(&put), Signal::HUP).unwrap();
    assert!(put.wait().unwrap().success());
    assert_eq!(cluster.cat("/f").len(), FIRST_BYTES);
}

#[test]
fn a_put_whose_source_fails_leaves_nothing() {
    let cluster = Cluster::with(1, &[]);
    for flag in ["-f", "-d"] {
        let unreadable = fs::File::open(cluster.local()).unwrap();
        let output = cluster.command(&["put", flag, "-", "/f"]).stdin(unreadable).output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(1), &b"put: `-': Is a directory\n"[..]));
        assert_eq!(names(&cluster, "/"), "");
    }
}

#[test]
fn a_killed_put_leaves_nothing_under_the_final_name_and_can_be_run_again() {
    let cluster = Cluster::with(1, &[]);
    let mut put = unfinished(&mut cluster.command(&["put", "-", "/f"]));
    put.kill().unwrap();
    put.wait().unwrap();
    assert_eq!(cluster.dfs(&["test", "-e", "/f"]).code, Some(1));
    cluster.put("/f", b"whole");
    assert_eq!(cluster.cat("/f"), b"whole");
}

#[test]
fn a_long_copy_shows_progress_on_a_terminal() {
    let cluster = Cluster::with(1, &[]);
    let mut command = cluster.command(&["put", "-", "/f"]);
    let (mut screen, mut shown) = (terminal(&mut command), Vec::new());
    let mut put = command.stdin(Stdio::piped()).spawn().unwrap();
    wait_until("the bar", || {
        put.stdin.as_mut().unwrap().write_all(&[0; 1000]).unwrap();
        screen.read_to_end(&mut shown).ok();
        String::from_utf8_lossy(&shown).contains("B/s")
    });
    assert!(put.wait().unwrap().success());
}

#[test]
fn a_damaged_file_is_not_fetched_unless_checksums_are_ignored() {
    let cluster = Cluster::with(1, &[]);
    let mut bytes = random_bytes(3, 300_000);
    cluster.put("/f", &bytes);
    let damage = |file: &std::path::PathBuf| {
        let mut stored = fs::read(file).unwrap();
        let at = stored.windows(32).position(|window| window == &bytes[200_000..200_032])?;
        stored[at] ^= 1;
        fs::write(file, stored).ok()
    };
    files_under(&cluster.datanodes[0].dir).iter().find_map(damage).unwrap();
    bytes[200_000] ^= 1;

    assert!(cluster.dfs(&["cat", "-ignoreCrc", "/f"]).ok().stdout == bytes);
    cluster.dfs(&["get", "/f"]).fails_with("/f");
    assert!(files_under(&cluster.local()).is_empty());
}

#[test]
fn move_from_local_keeps_what_it_could_not_store() {
    let mut cluster = Cluster::with(1, &[]);
    let (good, bad) = (cluster.local().join("d/good"), cluster.local().join(OsStr::from_bytes(b"d/latin-\xe9")));
    fs::create_dir(cluster.local().join("d")).unwrap();
    fs::write(&good, b"good").unwrap();
    fs::write(&bad, b"bad").unwrap();
    cluster.dfs(&["moveFromLocal", "d", "/"]).fails_with("The name is not valid UTF-8");
    assert_eq!(files_under(&cluster.local()), std::slice::from_ref(&bad));
    assert_eq!(names(&cluster, "/d"), "/d/good\n");

    fs::write(&good, b"good").unwrap();
    cluster.namenode.kill();
    let failure = cluster.dfs(&["moveFromLocal", "d/good", "/again"]).fails_with(&cluster.namenode.address);
    assert_eq!(failure.code, Some(1));
    assert_eq!(files_under(&cluster.local()), [good, bad]);
}
