//! TLS on the one port, with certificates as `openssl` makes them.

use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use crate::harness::{Run, Server, dfs, random_bytes};

/// Makes `NAME.pem` and `NAME.key`: self-signed, unless `more` names an authority.
fn certify(dir: &Path, name: &str, more: &str) {
    let line = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -out {name}.pem -keyout {name}.key {more}"
    );
    Command::new("openssl").args(line.split_whitespace()).current_dir(dir).run().ok();
}

fn flags(dir: &Path, name: &str) -> Vec<String> {
    let file = |extension| dir.join(name).with_extension(extension).display().to_string();
    vec!["--tls-cert".into(), file("pem"), "--tls-key".into(), file("key")]
}

/// The first byte of each connection that has passed a tap.
type Seen = Arc<Mutex<Vec<u8>>>;

/// Passes connections on to `target`.
fn tap(listener: TcpListener, target: String, seen: Seen) {
    let pass = move |near: TcpStream| -> io::Result<()> {
        let mut first = [0];
        if near.peek(&mut first)? == 1 {
            seen.lock().unwrap().push(first[0]);
        }
        let far = TcpStream::connect(&target)?;
        for (mut from, mut to) in [(near.try_clone()?, far.try_clone()?), (far, near)] {
            std::thread::spawn(move || (io::copy(&mut from, &mut to).ok(), to.shutdown(Shutdown::Write).ok()));
        }
        Ok(())
    };
    std::thread::spawn(move || listener.incoming().flatten().for_each(|near| drop(pass(near))));
}

#[test]
fn files_jobs_and_all_traffic_between_nodes_go_inside_tls() {
    let (root, seen) = (tempfile::tempdir().unwrap(), Seen::default());
    let dir = root.path();
    certify(dir, "node", "");
    let start = |name: &str, args: &[&str]| {
        let front = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = front.local_addr().unwrap().to_string();
        let words = args.iter().copied().chain(["--advertise", &address]).map(str::to_owned);
        let server = Server::new(&dir.join(name), &Vec::from_iter(words.chain(flags(dir, "node"))));
        tap(front, server.address.clone(), seen.clone());
        (server, address)
    };
    let (namenode, address) = start("namenode", &["namenode"]);
    let secret = namenode.dir.join("secret").display().to_string();
    let datanode = ["datanode", "--namenode", &address, "--secret-file", &secret, "--slots", "1"];
    let _datanodes = ["one", "two"].map(|name| start(name, &datanode));
    let client = |args: &[&str]| {
        let mut command = dfs(args);
        command.env("DFS_URL", &address).env("DFS_TLS_CA", "node.pem").current_dir(dir);
        command
    };

    let bytes = random_bytes(1, 5 << 20);
    client(&["-Ddfs.blocksize=2m", "put", "-", "/file"]).feed(&bytes).ok();
    assert!(client(&["cat", "/file"]).run().ok().stdout == bytes);
    client(&["put", "-", "/words"]).feed(b"a b\na\n").ok();
    let split = "-Dmapreduce.input.fileinputformat.split.maxsize=2";
    client(&["job", "run", "wordcount", split, "--reducers", "2", "/words", "/counts"]).run().ok();
    assert_eq!(client(&["cat", "/counts/part-*"]).run().text(), "a\t2\nb\t1\n");
    client(&["truncate", "-w", "5", "/file"]).run().ok();
    let token = client(&["token", "create", "alice", "--out", "token"]).run().text();
    let url = format!("https://{address}/webhdfs/v1/file?op=OPEN&delegation={}", token.trim());
    let curl = |url: &str| Command::new("curl").args(["-sSk", "--noproxy", "*", url]).run().ok().stdout;
    assert_eq!(curl(&url), &bytes[..5]);
    assert!(String::from_utf8(curl(&format!("{url}&noredirect=true"))).unwrap().contains("https://"));
    let seen = seen.lock().unwrap().clone();
    assert!(seen.len() > 10 && seen.iter().all(|first| *first == 0x16), "{seen:?}");

    // Stock clients have no TLS, so the port still answers in the clear, but not to a node.
    assert_eq!(client(&["cat", "/file"]).env_remove("DFS_TLS_CA").run().ok().stdout, &bytes[..5]);
    client(&["datanode", "--dir", "plain", "--listen", "127.0.0.1:0", "--namenode", &address])
        .run()
        .fails_with("--tls-cert");
}

#[test]
fn a_client_trusts_only_the_authority_and_the_name_that_it_was_given() {
    let root = tempfile::tempdir().unwrap();
    let dir = root.path();
    certify(dir, "ca", "");
    certify(dir, "other", "");
    let signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName";
    certify(dir, "node", &format!("{signed}=DNS:localhost"));
    let namenode = Server::new(&dir.join("namenode"), &[vec!["namenode".to_owned()], flags(dir, "node")].concat());
    let front = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = front.local_addr().unwrap().port();
    tap(front, namenode.address.clone(), Seen::default());
    let list = |host: &str, ca: &str| {
        dfs(&["ls", "/"]).env("DFS_URL", format!("{host}:{port}")).env("DFS_TLS_CA", ca).current_dir(dir).run()
    };
    list("localhost", "ca.pem").ok();
    list("127.0.0.1", "ca.pem").fails_with("not valid for name");
    list("localhost", "other.pem").fails_with("UnknownIssuer");
    list("localhost", "ca.key").fails_with("ca.key: it holds no certificate");
    let mismatched =
        ["namenode", "--dir", "d", "--listen", "127.0.0.1:0", "--tls-cert", "node.pem", "--tls-key", "ca.key"];
    dfs(&mismatched).current_dir(dir).run().fails_with("cannot use node.pem with ca.key");
}
