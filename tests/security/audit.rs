//! The audit log.

use serde_json::{Value, json};

use super::{Pass, send_with};
use crate::harness::{Cluster, wait_for};

#[test]
fn it_tells_who_changed_opened_or_was_refused_what_and_names_stay_text() {
    let cluster = Cluster::with(1, &[]);
    let forged = "/a\n{\"user\"=\"root\"}\u{1b}[2J";
    cluster.put("/file", b"text");
    cluster.dfs(&["chmod", "1777", "/"]).ok();
    let alice = Pass::new(&cluster, "alice", &[]);
    alice.dfs(&cluster, &["cat", "/file"]).ok();
    alice.dfs(&cluster, &["rm", "/file"]).fails_with("Permission denied");
    alice.dfs(&cluster, &["mkdir", "/a"]).ok();
    let target: String = forged.bytes().map(|byte| format!("%{byte:02x}")).collect();
    send_with(&alice.url, "PUT", &cluster.http(&format!("/webhdfs/v1/a?op=RENAME&destination={target}")));

    let lines = wait_for("the last line", || {
        let text = std::fs::read_to_string(cluster.namenode.dir.join("audit.log")).unwrap();
        let parse = |line: &str| serde_json::from_str::<Value>(line).unwrap();
        (text.ends_with('\n') && text.contains("\"PUT\"")).then(|| Vec::from_iter(text.lines().map(parse)))
    });
    let by_alice = Vec::from_iter(lines.iter().filter(|line| line["user"] == "alice"));
    let told = by_alice.iter().map(|line| json!([line["op"], line["path"], line["other_paths"], line["result"]]));
    let expected = json!([
        ["getBlockLocations", "/file", null, "ok"],
        ["delete", "/file", null, "AccessControl"],
        ["mkdirs", "/a", null, "ok"],
        ["rename", "/a", [forged], "ok"],
        ["PUT", "/webhdfs/v1/a", null, "ok"],
    ]);
    assert_eq!(Value::from_iter(told), expected);
    assert_eq!(by_alice[0]["token"].to_string(), alice.id());
    assert!(lines.iter().any(|line| line["op"] == "POST" && line["path"] == "/api/v1/tokens"));
}

#[test]
fn forged_and_revoked_tokens_leave_lines_over_http_and_rpc() {
    let cluster = Cluster::with(0, &[]);
    let (alice, url) = (Pass::new(&cluster, "alice", &[]), cluster.http("/api/v1/jobs"));
    alice.revoke(&cluster);
    send_with(&alice.url, "GET", &url);
    alice.dfs(&cluster, &["ls", "/"]).fails_with("has been revoked");
    send_with(&alice.altered().to_url(), "GET", &url);
    std::fs::write(&alice.file, alice.altered().to_file([cluster.namenode.address.as_str()])).unwrap();
    alice.dfs(&cluster, &["ls", "/"]).fails_with("has been altered");

    let id: u32 = alice.id().parse().unwrap();
    let expected =
        json!([["alice", id, "/api/v1/jobs"], ["alice", id, ""], ["", null, "/api/v1/jobs"], ["", null, ""]]);
    let told = wait_for("the last line", || {
        let text = std::fs::read_to_string(cluster.namenode.dir.join("audit.log")).unwrap();
        let lines = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let refusals = lines.filter(|line| line["op"] == "authenticate" && line["result"] == "InvalidToken");
        let told = Vec::from_iter(refusals.map(|line| json!([line["user"], line["token"], line["path"]])));
        (told.len() >= 4).then_some(told)
    });
    assert_eq!(json!(told), expected);
}
