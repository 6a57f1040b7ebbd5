//! Several namenodes: what callers see of a change of leader, and how members come and go. Faults are in `chaos/`.

mod failover;
mod members;

use crate::harness::{Group, Server, wait_until};

#[track_caller]
fn wait_for_log(server: &Server, words: &str) {
    wait_until(words, || server.log().contains(words));
}

/// Stores a text, counts its words, and checks the count.
#[track_caller]
fn run_a_job(group: &Group, member: usize, name: &str) {
    let (input, output) = (format!("/{name}-text"), format!("/{name}"));
    group.fs().write(&input, b"b a b\n").unwrap();
    group.dfs_at(member, &["job", "run", "wordcount", &input, &output]).ok();
    assert_eq!(group.fs().read(&format!("{output}/part-r-00000")).unwrap(), b"a\t1\nb\t2\n");
}
