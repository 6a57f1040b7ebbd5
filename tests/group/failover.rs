//! A change of leader, as callers see it.

use std::io::Write;

use dfs_client::blocking::block_on;
use dfs_client::{CreateOptions, Token};
use dfs_protocol::proto::RenameRequest;
use dfs_protocol::rpc::{Credentials, NAMENODE_PROTOCOL, RpcClient};
use dfs_protocol::{ErrorKind, group, http, os_user};
use rustix::process::Signal;
use serde_json::Value;

use super::{run_a_job, wait_for_log};
use crate::harness::{Group, Run, dfs, random_bytes, wait_for, wait_until};

#[test]
fn a_writer_goes_on_past_a_killed_a_hung_and_a_stopped_leader() {
    let mut group = Group::start(1, &["dfs.namenode.fs-limits.min-block-size=0"]);
    let (fs, bytes) = (group.fs(), random_bytes(1, 40_000));
    fs.write("/closed", &bytes).unwrap();
    let options = CreateOptions { block_size: Some(4096), ..CreateOptions::default() };
    let (mut writer, mut pieces) = (fs.create("/open", &options).unwrap(), bytes.chunks(10_000));
    let mut go_on = || {
        writer.write_all(pieces.next().unwrap()).unwrap();
        writer.hsync().unwrap();
        assert_eq!(fs.read("/closed").unwrap(), bytes);
    };
    go_on();

    let killed = group.leader();
    group.namenodes[killed].kill();
    go_on();
    group.namenodes[killed].start();
    group.wait_for_members(3);

    let hung = group.leader();
    group.namenodes[hung].signal(Signal::STOP);
    go_on();
    assert_ne!(group.leader(), hung);
    group.namenodes[hung].signal(Signal::CONT);
    group.wait_for_members(3);

    let stopped = group.leader();
    assert!(group.namenodes[stopped].stop().success());
    wait_for_log(&group.namenodes[stopped], "handed the lead to");
    go_on();

    let intruder = group.fs().append("/open").err().map(|error| error.kind());
    assert_eq!(intruder, Some(ErrorKind::AlreadyBeingCreated));
    writer.close().unwrap();
    assert_eq!(fs.read("/open").unwrap(), bytes);
}

#[test]
fn a_call_that_is_sent_again_to_the_next_leader_takes_effect_once() {
    let mut group = Group::start(0, &[]);
    let (fs, first) = (group.fs(), group.leader());
    fs.mkdirs("/a").unwrap();
    let rename = RenameRequest { src: "/a".into(), dst: "/b".into() };
    let client = RpcClient::new(&group.namenodes[first].address, NAMENODE_PROTOCOL, Credentials::user(os_user()));
    let id = client.next_id();
    let refusal = block_on(client.sibling(&group.namenodes[(first + 1) % 3].address).call_as(id, 0, &rename));
    assert_eq!(group::leader_named_by(&refusal.unwrap_err()), Some(group.advertised[first].as_str()));
    assert!(block_on(client.call_as(id, 1, &rename)).unwrap().result);

    group.namenodes[first].kill();
    fs.mkdirs("/a").unwrap();
    let next = client.sibling(&group.namenodes[group.leader()].address);
    assert!(block_on(next.call_as(id, 2, &rename)).unwrap().result);
    assert!(fs.exists("/a").unwrap() && fs.list("/b").unwrap().is_empty());
}

#[test]
fn a_follower_serves_commands_jobs_and_http() {
    let group = Group::start(1, &[]);
    let leader = group.leader();
    let follower = (leader + 1) % 3;
    run_a_job(&group, follower, "counts");
    assert_eq!(group.dfs_at(follower, &["cat", "/counts-text"]).text(), "b a b\n");
    let report: Value = serde_json::from_str(&group.dfs_at(follower, &["admin", "report", "--json"]).text()).unwrap();
    assert_eq!(report["leader"], group.advertised[leader]);

    let url = format!("http://{}/webhdfs/v1/counts-text?op=OPEN", group.namenodes[follower].address);
    let text = block_on(async { http::client().get(url).send().await.unwrap().text().await.unwrap() });
    assert_eq!(text, "b a b\n");

    let settings = tempfile::tempdir().unwrap();
    let site = group.dfs_at(follower, &["admin", "client-config", "--nameservice", "prod"]).text();
    std::fs::write(settings.path().join("core-site.xml"), site).unwrap();
    let mut cat = dfs(&["cat", "hdfs://prod/counts-text"]);
    assert_eq!(cat.env("HADOOP_CONF_DIR", settings.path()).run().text(), "b a b\n");
}

#[test]
fn a_token_holds_at_every_member_until_it_is_revoked() {
    let mut group = Group::start(0, &[]);
    let (folder, leader) = (tempfile::tempdir().unwrap(), group.leader());
    let (file, follower) = (folder.path().join("token"), (leader + 1) % 3);
    let token = group.dfs(&["token", "create", "alice", "--out", file.to_str().unwrap()]).text();
    let base = format!("http://{}", group.namenodes[follower].address);
    let ask = |path: &str| {
        let request = http::client().get(format!("{base}{path}")).bearer_auth(token.trim());
        block_on(async { request.send().await.unwrap().text().await.unwrap() })
    };
    let home = || ask("/webhdfs/v1/?op=GETHOMEDIRECTORY");
    wait_until("the follower to know the token", || home().contains("/user/alice"));
    assert!(ask("/api/v1/admin/report").contains("AccessControlException"));

    group.namenodes[leader].kill();
    let mut mkdir = dfs(&["mkdir", "/hers"]);
    mkdir.env("DFS_URL", group.url()).env("HADOOP_TOKEN_FILE_LOCATION", &file).run().fails_with("user=alice");
    assert!(home().contains("/user/alice"));
    let id = Token::from_url(token.trim()).unwrap().id().unwrap();
    group.dfs(&["token", "revoke", &id.to_string()]).ok();
    assert!(home().contains("has been revoked"));
}

#[test]
fn a_running_job_finishes_once_under_the_next_leader() {
    let mut group = Group::start(1, &[]);
    let (fs, marks) = (group.fs(), tempfile::tempdir().unwrap());
    let (started, go) = (marks.path().join("started"), marks.path().join("go"));
    fs.write("/in", b"key\tvalue\n").unwrap();
    let script = marks.path().join("map.sh");
    let wait = format!("while [ -e {0} -a ! -e {1} ]; do sleep 0.05; done", started.display(), go.display());
    std::fs::write(&script, format!("touch {}; {wait}; cat", started.display())).unwrap();
    let mapper = format!("sh {}", script.display());
    let mut job = dfs(&["job", "stream", "-input", "/in", "-output", "/out", "-mapper", &mapper, "-reducer", "cat"]);
    job.env("DFS_URL", group.url());
    let job = std::thread::spawn(move || job.run());

    wait_until("the map to start", || started.exists());
    let leader = group.leader();
    group.namenodes[leader].kill();
    std::fs::write(go, "").unwrap();
    job.join().unwrap().ok();

    let parts = wait_for("the output", || fs.list("/out").ok());
    assert_eq!(Vec::from_iter(parts.iter().map(|part| part.name().starts_with("part-"))), [false, true]);
    assert_eq!(fs.read(&parts[1].path).unwrap(), b"key\tvalue\n");
    assert_eq!(group.dfs(&["job", "list"]).text().matches("job_").count(), 1);
}

#[test]
fn a_submission_leaves_a_leader_that_hangs() {
    let group = Group::start(1, &[]);
    let (fs, leader) = (group.fs(), group.leader());
    fs.write("/in", b"word\n").unwrap();
    // Without a datanode the leader cannot finish storing the submission's key.
    group.datanodes[0].signal(Signal::STOP);
    let mut job = dfs(&["job", "run", "wordcount", "/in", "/out"]);
    job.env("DFS_URL", group.url());
    let job = std::thread::spawn(move || job.run());
    wait_until("the submission to arrive", || fs.exists("/.jobs/keys").unwrap());
    group.namenodes[leader].signal(Signal::STOP);
    group.datanodes[0].signal(Signal::CONT);

    job.join().unwrap().ok();
    assert_eq!(group.dfs(&["job", "list"]).text().matches("job_").count(), 1);
}
