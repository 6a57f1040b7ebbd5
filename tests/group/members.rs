//! Forming a group, changing it, and coming back from the loss of directories.

use dfs_client::blocking::block_on;
use futures_util::future::try_join_all;

use super::{run_a_job, wait_for_log};
use crate::harness::{Group, Outcome, Run, dfs, files_under, wait_until};

fn change(group: &Group, verb: &str, member: usize) -> Outcome {
    group.dfs(&["admin", "namenode", verb, &group.advertised[member]])
}

#[test]
fn one_namenode_grows_into_three_and_leaves_while_its_datanode_runs_on() {
    let mut group = Group::planned(4, &["dfs.namenode.checkpoint.min-log-size=1"]);
    group.namenodes[0].start();
    group.add_datanode(&[0]);
    let fs = group.fs();
    fs.write("/file", b"from before").unwrap();
    change(&group, "remove", 0).fails_with("only one namenode");

    // Far more entries than the log keeps behind an image, so that a new member needs the image.
    let paths: Vec<_> = (0..1500).map(|number| format!("/many/{number}")).collect();
    block_on(try_join_all(paths.iter().map(|path| fs.as_async().mkdirs(path)))).unwrap();
    let scratch = tempfile::tempdir().unwrap();
    group.dfs(&["admin", "backup", scratch.path().join("backup").to_str().unwrap()]).ok();

    for member in 1..4 {
        group.set_peers(member, &[0, 1, 2, 3]);
        group.namenodes[member].start();
        change(&group, "add", member).ok();
        wait_for_log(&group.namenodes[member], "catching up from the leader's image");
    }
    change(&group, "remove", 0).ok();
    group.namenodes[0].kill();
    group.wait_for_members(3);

    assert_eq!(fs.read("/file").unwrap(), b"from before");
    assert_eq!(fs.list("/many").unwrap().len(), paths.len());
    run_a_job(&group, 1, "counts");
    fs.delete("/file", false).unwrap();
    let holds_it =
        |file: &std::path::PathBuf| std::fs::read(file).is_ok_and(|all| all.windows(11).any(|it| it == b"from before"));
    wait_until("the replica to go", || !files_under(&group.datanodes[0].dir.join("blocks")).iter().any(holds_it));
}

#[test]
fn a_running_datanode_follows_a_member_to_its_new_address() {
    let mut group = Group::planned(4, &[]);
    for member in 0..3 {
        group.set_peers(member, &[0, 1, 2]);
        group.namenodes[member].spawn();
    }
    (0..3).for_each(|member| group.namenodes[member].wait_ready());
    group.wait_for_members(3);
    group.add_datanode(&[0, 1, 2]);
    wait_for_log(&group.namenodes[2], "has registered");

    group.namenodes[2].kill();
    std::fs::rename(&group.namenodes[2].dir, &group.namenodes[3].dir).unwrap();
    group.namenodes[3].start();
    group.leader();
    change(&group, "add", 3).ok();
    group.wait_for_members(3);
    wait_for_log(&group.namenodes[3], "has registered");
}

#[test]
fn a_member_that_lost_its_directory_comes_back_as_a_new_one_and_founds_nothing() {
    let mut group = Group::start(0, &[]);
    let (fs, ids) = (group.fs(), |group: &Group| group.report().unwrap().namenodes.into_iter().map(|member| member.id));
    fs.mkdirs("/kept").unwrap();
    let before: Vec<_> = ids(&group).collect();

    group.wipe(0);
    group.set_peers(0, &[]);
    group.namenodes[0].spawn();
    wait_for_log(&group.namenodes[0], "start it with --peers");

    group.wipe(0);
    group.set_peers(0, &[0, 1, 2]);
    group.namenodes[0].start();
    group.wait_for_members(3);
    assert_eq!(ids(&group).filter(|id| before.contains(id)).count(), 2);
    group.namenodes[1].kill();
    fs.mkdirs("/kept/too").unwrap();
    change(&group, "remove", 2).fails_with("no majority");

    // Two empty members are a majority of the addresses, and still must wait for the third.
    group.namenodes[2].kill();
    for member in [0, 1] {
        group.wipe(member);
        group.namenodes[member].spawn();
    }
    for member in [0, 1] {
        group.namenodes[member].wait_ready();
        group.dfs_at(member, &["admin", "report"]).fails_with("waits for all of its peers");
    }
}

#[test]
fn a_survivor_starts_the_group_again_after_a_majority_is_lost() {
    let mut group = Group::start(1, &[]);
    let fs = group.fs();
    fs.write("/file", b"acknowledged").unwrap();
    let survivor = group.leader();
    let (wiped, old) = ((survivor + 1) % 3, (survivor + 2) % 3);
    let dir = group.namenodes[survivor].dir.to_str().unwrap().to_owned();
    let recover = || dfs(&["admin", "namenode", "recover", "--dir", &dir]).run();
    recover().fails_with("in use by another process");
    group.namenodes.iter_mut().for_each(|node| node.kill());
    recover().ok();
    group.namenodes[survivor].start();
    wait_until("the file", || fs.read("/file").is_ok_and(|bytes| bytes == b"acknowledged"));

    group.namenodes[old].start();
    change(&group, "add", old).fails_with("has been a member before");
    for member in [wiped, old] {
        group.wipe(member);
        group.namenodes[member].start();
        change(&group, "add", member).ok();
    }
    group.namenodes[survivor].kill();
    fs.write("/more", b"more").unwrap();
    assert_eq!(fs.read("/file").unwrap(), b"acknowledged");
}

#[test]
fn wrong_peers_and_strangers_are_refused() {
    let mut group = Group::planned(3, &[]);
    group.set_peers(0, &[0, 1]);
    group.set_peers(2, &[0]);
    [0, 2].into_iter().for_each(|member| group.namenodes[member].spawn());
    wait_for_log(&group.namenodes[2], "--peers must name this namenode too");

    group.wipe(0);
    group.set_peers(0, &[]);
    [0, 1].into_iter().for_each(|member| group.namenodes[member].start());
    change(&group, "add", 1).fails_with("serves another cluster");
    group.dfs(&["admin", "namenode", "add", "host:1/path"]).fails_with("is not a namenode's HOST:PORT");
}
