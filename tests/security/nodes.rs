//! How nodes know each other.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use crate::harness::{Cluster, Run, dfs};

#[test]
fn a_datanode_that_is_given_a_secret_joins_only_with_the_right_one() {
    let mut cluster = Cluster::with(0, &[]);
    let (file, secret) =
        (cluster.local().join("secret"), fs::read_to_string(cluster.namenode.dir.join("secret")).unwrap());
    let join = |contents: &str| {
        fs::write(&file, contents).unwrap();
        let mut command = cluster.command(&["datanode", "--dir", "data", "--listen", "127.0.0.1:0", "--secret-file"]);
        command.arg(&file).args(["--namenode", &cluster.namenode.address]).run()
    };
    join("short").fails_with("at least 32 bytes");
    join(&"x".repeat(32)).fails_with("do not share a secret");
    assert!(!cluster.dfs(&["admin", "report", "--json"]).text().contains("\"rack\""));

    fs::write(&file, format!("{secret}\r\n")).unwrap();
    cluster.add_datanode(&["--secret-file", file.to_str().unwrap()]);
    cluster.put("/file", b"stored");
    assert_eq!(cluster.cat("/file"), b"stored");
}

#[test]
fn a_datanode_takes_no_answer_from_a_server_without_the_secret_and_never_sends_it() {
    let (root, impostor) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (address, secret) = (impostor.local_addr().unwrap().to_string(), "s".repeat(40));
    fs::write(root.path().join("secret"), &secret).unwrap();
    let (heard, heads) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let answer = |mut socket: TcpStream| {
            let lines = BufReader::new(&socket).lines().map_while(Result::ok);
            heard.send(lines.take_while(|line| !line.is_empty()).collect::<String>()).ok();
            socket.write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\n{}").ok();
            socket
        };
        // Closing one with its body unread would reset it.
        let _open = Vec::from_iter(impostor.incoming().flatten().map(answer));
    });
    let mut datanode = dfs(&["datanode", "--dir", "data", "--listen", "127.0.0.1:0", "--slots", "0"]);
    datanode.args(["--secret-file", "secret", "--namenode", &address]).current_dir(&root);
    datanode.run().fails_with("do not share a secret");
    let heads = Vec::from_iter(heads.try_iter()).concat();
    assert!(heads.contains("dfs-node") && !heads.contains(&secret), "{heads}");
}
