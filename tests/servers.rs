//! Starting, stopping and killing servers, and what they say when they cannot start.

use std::fs::Permissions;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::harness::{Cluster, PATIENCE, Run, Server, dfs, files_under, random_bytes};

#[test]
fn demo_counts_words_on_three_replicas_and_leaves_nothing() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("text"), "b a b\nc b a\n").unwrap();
    let output = dfs(&["demo", "text"]).current_dir(&dir).env("TMPDIR", dir.path()).run().text();
    let squeezed: Vec<_> = output.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert!(squeezed.join("\n").contains("Top words\n3 b\n2 a\n1 c\n"), "{output}");
    assert!(output.contains("Data-local map tasks=1"), "{output}");
    let block = output.lines().find(|line| line.contains("/demo/input/text")).unwrap();
    assert_eq!(block.matches("127.0.0.1:").count(), 3, "{block}");
    assert_eq!(std::fs::read_dir(&dir).unwrap().count(), 1);
}

#[test]
fn demo_has_text_of_its_own() {
    assert!(dfs(&["demo"]).current_dir("/").run().text().contains("/demo/input/first-steps.md"));
}

#[test]
fn a_one_process_cluster_keeps_its_files_across_a_stop_and_a_kill() {
    let root = tempfile::tempdir().unwrap();
    let mut server = Server::new(&root.path().join("cluster"), &["cluster"]);
    let url = format!("hdfs://{}/file", server.address);
    let bytes = random_bytes(1, 100_000);
    dfs(&["put", "-", &url]).feed(&bytes).ok();
    assert!(server.stop().success(), "{}", server.log());
    server.start();
    assert_eq!(dfs(&["cat", &url]).run().ok().stdout, bytes);
    server.restart();
    assert_eq!(dfs(&["cat", &url]).run().ok().stdout, bytes);
}

#[test]
fn every_closed_file_survives_kill_9_of_every_process() {
    let mut cluster = Cluster::start();
    let contents = |number: usize| random_bytes(number as u64, number * 700_001);
    for round in 0..4 {
        cluster.command(&["put", "-Ddfs.blocksize=1m", "-", &format!("/{round}")]).feed(&contents(round)).ok();
        cluster.namenode.kill();
        cluster.datanodes.iter_mut().for_each(Server::kill);
        cluster.datanodes.iter_mut().for_each(Server::spawn);
        cluster.namenode.start();
        cluster.datanodes.iter_mut().for_each(Server::wait_ready);
        for number in 0..=round {
            assert!(cluster.cat(&format!("/{number}")) == contents(number), "file {number} in round {round}");
        }
    }
}

#[test]
fn a_taken_port_is_named_and_nothing_is_created() {
    let (root, holder) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = holder.local_addr().unwrap().to_string();
    for command in [&["namenode"][..], &["cluster"], &["datanode", "--namenode", &address]] {
        let outcome = dfs(command).args(["--dir", "data", "--listen", &address]).current_dir(&root).run();
        outcome.fails_with(&format!("cannot listen on {address}: Address already in use"));
        assert!(!root.path().join("data").exists());
    }
}

#[test]
fn a_directory_in_use_or_full_of_other_files_is_refused() {
    let cluster = Cluster::with(1, &[]);
    let start = |command: &[&str], dir| dfs(command).args(["--listen", "127.0.0.1:0", "--dir"]).arg(dir).run();
    start(&["namenode"], cluster.namenode.dir.clone()).fails_with("in use");
    start(&["datanode", "--namenode", &cluster.namenode.address], cluster.datanodes[0].dir.clone())
        .fails_with("in use");
    std::fs::write(cluster.local().join("notes.txt"), "mine").unwrap();
    start(&["namenode"], cluster.local()).fails_with("empty directory");
    assert_eq!(files_under(&cluster.local()), [cluster.local().join("notes.txt")]);
    cluster.put("/still-serving", b"yes");
}

/// Sends `request` and gives all that comes back before the server closes the connection.
fn exchange(address: &str, request: &[u8], then_close: bool) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    // The server may hang up before it has been sent everything.
    if stream.write_all(request).is_ok() && then_close {
        stream.shutdown(Shutdown::Write).ok();
    }
    let mut answer = Vec::new();
    if let Err(error) = stream.read_to_end(&mut answer) {
        assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset);
    }
    String::from_utf8_lossy(&answer).into_owned()
}

#[test]
fn garbage_closes_only_its_own_connection() {
    let cluster = Cluster::with(1, &[]);
    cluster.put("/file", b"intact");
    let openings: [&[u8]; 7] =
        [b"", b"hrpc\x09\0\0", b"hrpc\x09\0\xdf", b"hrpc\x09\0\0\0\0\0\x20", b"\0\x1c\x50", b"\0\x1c\x51\x20", b"GET "];
    for address in [&cluster.namenode.address, &cluster.datanodes[0].address] {
        for seed in 0..70 {
            exchange(address, &[openings[seed % openings.len()], &random_bytes(seed as u64, 300)].concat(), true);
        }
    }
    assert_eq!(cluster.cat("/file"), b"intact");
    assert!(!(cluster.namenode.log() + &cluster.datanodes[0].log()).contains("panicked"));
}

#[test]
fn a_request_from_a_web_page_or_a_proxy_changes_nothing() {
    let cluster = Cluster::with(0, &[]);
    let mkdirs = |path: &str, headers: &str| {
        let request = format!("PUT /webhdfs/v1{path}?op=MKDIRS HTTP/1.1\r\n{headers}\r\nConnection: close\r\n\r\n");
        exchange(&cluster.namenode.address, request.as_bytes(), false)
    };
    for headers in [
        "Host: rebound.example",
        "Host: localhost\r\nOrigin: http://site.example",
        "Host: localhost\r\nSec-Fetch-Site: cross-site",
        "Host: localhost\r\nX-Forwarded-For: 127.0.0.1",
    ] {
        assert!(mkdirs("/refused", headers).starts_with("HTTP/1.1 403"), "{headers}");
    }
    cluster.dfs(&["ls", "/refused"]).fails_with("No such file");
    assert!(mkdirs("/allowed", "Host: localhost").starts_with("HTTP/1.1 200"));
}

#[test]
fn getconf_and_version_answer_as_hadoop_does() {
    let getconf = |args: &[&str]| dfs(&["-fs", "hdfs://nn:9000", "-Da=b", "getconf"]).args(args).run();
    assert_eq!(getconf(&["-confKey", "fs.defaultFS"]).text(), "hdfs://nn:9000\n");
    assert_eq!(getconf(&["-confKey", "a"]).text(), "b\n");
    assert_eq!(getconf(&["-namenodes"]).text(), "nn\n");
    getconf(&["-confKey", "absent"]).fails_with("Configuration absent is missing.");
    assert!(dfs(&["version"]).run().text().starts_with("Hadoop 3.5.0\n"));
}

#[test]
fn another_os_user_is_only_itself() {
    if !rustix::process::geteuid().is_root() {
        return eprintln!("not run: only root can start a process as another user");
    }
    let cluster = Cluster::with(1, &[]);
    cluster.put("/private", b"secret");
    cluster.dfs(&["chmod", "600", "/private"]).ok();
    // The build directory may be closed to that user.
    let open = tempfile::Builder::new().permissions(Permissions::from_mode(0o755)).tempdir().unwrap();
    Command::new("cp").arg(env!("CARGO_BIN_EXE_dfs")).arg(open.path()).run().ok();
    let as_stranger = |claim: &str, args: &[&str]| {
        let mut command = Command::new(open.path().join("dfs"));
        command.env_clear().envs([("DFS_URL", &*cluster.url()), ("HADOOP_USER_NAME", claim)]);
        command.current_dir("/").uid(54_321).gid(54_321).args(args).run()
    };
    assert!(as_stranger("", &["ls", "/"]).text().contains("/private"));
    as_stranger("", &["cat", "/private"]).fails_with("Permission denied: user=54321, access=READ");
    as_stranger("root", &["cat", "/private"]).fails_with("may not act as root");
    as_stranger("", &["job", "run", "wordcount", "/private", "/out"]).fails_with("54321");
    as_stranger("", &["admin", "safemode", "enter"]).fails_with("54321");
}
