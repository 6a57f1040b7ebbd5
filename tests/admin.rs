//! `dfs fsck` and `dfs admin`, on real processes.

use std::fs;
use std::io::Write;
use std::process::Command;

use dfs_client::blocking::FileSystem;
use dfs_protocol::admin::NodeState;

use crate::harness::{Cluster, Outcome, Run, wait_until};
use crate::repair::{QUICK_DEATH, cluster_with, fsck, put_blocks, report, spread, wait_until_whole};

/// Runs a command through a link named `hdfs`.
fn hdfs(cluster: &Cluster, args: &[&str]) -> Outcome {
    let link = cluster.local().join("hdfs");
    if !link.exists() {
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_dfs"), &link).unwrap();
    }
    Command::new(link).args(args).env_clear().env("DFS_URL", cluster.url()).current_dir(cluster.local()).run()
}

fn state(cluster: &Cluster, index: usize) -> Option<NodeState> {
    let mut nodes = report(cluster).datanodes.into_iter();
    nodes.find(|node| node.address == cluster.datanodes[index].address).map(|node| node.state)
}

#[test]
fn fsck_names_the_files_at_risk_and_fails_only_for_lost_blocks() {
    let mut cluster = cluster_with(1, &[]);
    cluster.dfs(&["mkdir", "/d"]).ok();
    put_blocks(&cluster, "/d/only", 2, 1);
    cluster.add_datanode(&[]);
    put_blocks(&cluster, "/both", 3, 2);
    let totals = fsck(&cluster);
    assert_eq!((totals.directories, totals.files, totals.counts.blocks, totals.bytes), (2, 2, 5, 5 << 12));
    let listing = hdfs(&cluster, &["fsck", "/d", "-files", "-blocks", "-locations"]).text();
    assert!(listing.starts_with("/d/only 8192 bytes") && listing.ends_with("'/d' is HEALTHY\n"), "{listing}");
    assert_eq!(listing.matches(&cluster.datanodes[0].address).count(), 2);
    cluster.dfs(&["fsck", "/absent"]).fails_with("/absent");

    cluster.datanodes[0].kill();
    wait_until("the loss to show", || fsck(&cluster).counts.missing == 2);
    let weak = cluster.dfs(&["fsck", &format!("{}/both", cluster.url())]).text();
    assert_eq!(weak.matches("/both: Under replicated").count(), 3, "{weak}");
    for (flag, line) in [("-files", "/d/only: MISSING blk_"), ("-list-corruptfileblocks", "\t/d/only\n")] {
        let outcome = cluster.dfs(&["fsck", "/", flag]);
        assert_eq!((outcome.code, String::from_utf8(outcome.stdout).unwrap().matches(line).count()), (Some(1), 2));
    }
}

#[test]
fn the_report_lists_the_leader_and_its_nodes() {
    let cluster = cluster_with(2, &[]);
    put_blocks(&cluster, "/f", 2, 3);
    let report = report(&cluster);
    assert_eq!((&report.leader, report.counts.under_replicated), (&cluster.namenode.address, 2));
    assert!(report.datanodes.iter().all(|node| node.state == NodeState::Live && node.replicas == 2));
    let text = hdfs(&cluster, &["dfsadmin", "-report"]).text();
    assert!(text.starts_with("Configured Capacity: ") && text.contains("Live datanodes (2):"), "{text}");
    assert!(hdfs(&cluster, &["dfsadmin", "-report", "-dead"]).text().ends_with("-\nDead datanodes (0):\n\n"));
    hdfs(&cluster, &["dfsadmin", "-setQuota", "1", "/"]).fails_with("does not support `dfsadmin -setQuota`");
}

#[test]
fn other_users_may_check_only_what_they_may_list() {
    let cluster = cluster_with(1, &[]);
    cluster.dfs(&["mkdir", "/public", "/private"]).ok();
    cluster.dfs(&["chmod", "700", "/private"]).ok();
    let as_guest = |args: &[&str]| cluster.command(args).env("HADOOP_USER_NAME", "guest").run();
    as_guest(&["fsck", "/public"]).ok();
    as_guest(&["fsck", "/"]).fails_with("Permission denied");
    as_guest(&["admin", "safemode"]).ok();
    let node = &cluster.datanodes[0].address;
    let commands: [&[&str]; 8] = [
        &["report"],
        &["decommission", node],
        &["forget", node],
        &["balance"],
        &["safemode", "enter"],
        &["open-files"],
        &["backup", "file"],
        &["discard-newer"],
    ];
    for command in commands {
        as_guest(&[&["admin"], command].concat()).fails_with("Superuser privilege is required");
    }
    assert_eq!(fs::read_dir(cluster.local()).unwrap().count(), 0);
}

#[test]
fn a_decommissioned_node_can_be_switched_off() {
    let mut cluster = cluster_with(2, &[]);
    let (double, single) = (put_blocks(&cluster, "/double", 8, 2), put_blocks(&cluster, "/single", 9, 1));
    let leaving = cluster.datanodes[0].address.clone();
    cluster.dfs(&["admin", "decommission", &leaving, "127.0.0.1:1"]).fails_with("no datanode is known as 127.0.0.1:1");
    assert_eq!(state(&cluster, 0), Some(NodeState::Live));
    cluster.dfs(&["admin", "decommission", &leaving]).ok();
    cluster.namenode.restart();
    wait_until("the blocks that have nowhere to go", || {
        report(&cluster).datanodes.iter().any(|node| node.address == leaving && node.blocks_to_move == Some(8))
    });

    cluster.add_datanode(&[]);
    cluster.dfs(&["admin", "decommission", "--wait", &leaving]).ok();
    cluster.datanodes[0].kill();
    assert_eq!((state(&cluster, 0), fsck(&cluster).counts.under_replicated), (Some(NodeState::Decommissioned), 0));
    assert_eq!((cluster.cat("/double"), cluster.cat("/single")), (double, single));
}

#[test]
fn an_exclude_file_decommissions_and_recommission_undoes_it() {
    let cluster = cluster_with(2, &[]);
    put_blocks(&cluster, "/f", 12, 1);
    let leaving = &cluster.datanodes[0].address;
    fs::write(cluster.local().join("exclude"), format!("\u{feff}# to go\r\n{leaving}\r\n\r\n")).unwrap();
    hdfs(&cluster, &["dfsadmin", "-Ddfs.hosts.exclude=exclude", "-refreshNodes"]).ok();
    wait_until("the decommissioning", || state(&cluster, 0) == Some(NodeState::Decommissioned));
    let kept = spread(&cluster)[0];
    put_blocks(&cluster, "/later", 10, 1);
    assert_eq!(spread(&cluster), [kept, 22]);

    cluster.dfs(&["admin", "recommission", leaving]).ok();
    assert_eq!(state(&cluster, 0), Some(NodeState::Live));
    wait_until("the trimming", || spread(&cluster).iter().sum::<usize>() == 22);
}

#[test]
fn a_forgotten_node_is_repaired_at_once_and_awaited_no_more() {
    let mut cluster = cluster_with(2, &["dfs.namenode.dead-after=1h"]);
    put_blocks(&cluster, "/f", 4, 2);
    cluster.add_datanode(&[]);
    cluster.datanodes[0].kill();
    cluster.dfs(&["admin", "forget", &cluster.datanodes[0].address]).ok();
    wait_until("the copies", || spread(&cluster) == [4; 3]);
    assert_eq!(state(&cluster, 0), None);

    cluster.add_datanode(&[]);
    cluster.namenode.kill();
    cluster.datanodes[1].kill();
    cluster.namenode.start();
    cluster.dfs(&["admin", "forget", &cluster.datanodes[1].address]).ok();
    wait_until("the copies", || spread(&cluster) == [4; 4]);
}

#[test]
fn a_balance_gives_a_new_node_its_share() {
    let mut cluster = cluster_with(2, &[]);
    let bytes = put_blocks(&cluster, "/f", 30, 2);
    cluster.add_datanode(&[]);
    cluster.dfs(&["admin", "balance", "--threshold", "0"]).fails_with("from 1 to 100");
    let said = hdfs(&cluster, &["balancer", "-threshold", "1"]).text();
    assert!(said.starts_with("Moved 20 replicas") && said.ends_with("The cluster is balanced\n"), "{said}");
    wait_until("the trimming", || spread(&cluster) == [20; 3]);
    assert_eq!(cluster.cat("/f"), bytes);
}

#[test]
fn safe_mode_refuses_changes_and_rests_repair() {
    let mut cluster = cluster_with(1, &[]);
    let bytes = put_blocks(&cluster, "/f", 2, 2);
    assert_eq!(hdfs(&cluster, &["dfsadmin", "-safemode", "enter"]).text(), "Safe mode is ON\n");
    cluster.add_datanode(&[]);
    cluster.dfs(&["mkdir", "/d"]).fails_with("safe mode");
    cluster.dfs(&["admin", "balance"]).fails_with("safe mode");
    assert_eq!((cluster.cat("/f"), report(&cluster).safe_mode, spread(&cluster)), (bytes, true, vec![2, 0]));
    assert_eq!(cluster.dfs(&["admin", "safemode", "leave"]).text(), "Safe mode is OFF\n");
    wait_until_whole(&cluster);
}

#[test]
fn an_open_file_is_listed_and_recovered_with_what_was_flushed() {
    let cluster = cluster_with(2, &[]);
    let fs = FileSystem::connect(&cluster.url()).unwrap();
    for (path, recover) in [("/a", &["dfsadmin", "recover-lease"][..]), ("/b", &["debug", "recoverLease", "-path"])] {
        let mut writer = fs.create(path, &Default::default()).unwrap();
        writer.write_all(b"flushed").unwrap();
        writer.hflush().unwrap();
        assert!(hdfs(&cluster, &["dfsadmin", "-listOpenFiles"]).text().ends_with(&format!("\t{path}\n")));
        assert!(cluster.dfs(&["fsck", "-openforwrite"]).text().contains("OPENFORWRITE"));
        hdfs(&cluster, &[recover, &[path]].concat()).ok();
        assert_eq!(cluster.dfs(&["admin", "open-files"]).text().lines().count(), 1);
        assert!(writer.close().is_err());
        assert_eq!(cluster.cat(path), b"flushed");
    }
}

#[test]
fn a_restore_brings_back_the_files_and_keeps_newer_blocks_until_asked() {
    let mut cluster = cluster_with(1, &[QUICK_DEATH]);
    let old = put_blocks(&cluster, "/old", 2, 1);
    cluster.dfs(&["admin", "backup", "saved"]).ok();
    cluster.dfs(&["admin", "backup", "saved"]).fails_with("saved exists");
    put_blocks(&cluster, "/newer", 3, 1);
    cluster.namenode.kill();

    let dir = cluster.namenode.dir.to_str().unwrap().to_owned();
    cluster.dfs(&["admin", "restore", "saved", "--dir", &dir]).fails_with("restore into an empty directory");
    fs::remove_dir_all(&dir).unwrap();
    let whole = fs::read(cluster.local().join("saved")).unwrap();
    fs::write(cluster.local().join("cut"), &whole[..whole.len() - 1]).unwrap();
    cluster.dfs(&["admin", "restore", "cut", "--dir", &dir]).fails_with("cut short");
    assert!(!cluster.namenode.dir.exists());

    cluster.dfs(&["admin", "restore", "saved", "--dir", &dir]).ok();
    cluster.namenode.start();
    assert_eq!(cluster.cat("/old"), old);
    cluster.dfs(&["cat", "/newer"]).fails_with("No such file");
    let newest = put_blocks(&cluster, "/newest", 4, 1);
    assert_eq!((report(&cluster).datanodes[0].newer_replicas, spread(&cluster)), (3, vec![9]));
    assert_eq!(cluster.dfs(&["admin", "discard-newer"]).text(), "Deleting 3 replicas\n");
    wait_until("the deletions", || spread(&cluster) == [6] && report(&cluster).datanodes[0].newer_replicas == 0);
    assert_eq!((cluster.cat("/old"), cluster.cat("/newest")), (old, newest));
}
