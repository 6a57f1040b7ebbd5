//! A cluster of real processes heals itself: dead nodes, rot, racks, and restarts in any order.

use std::fs;

use dfs_protocol::admin::{BlockCounts, NodeState, Report, Totals};

use crate::harness::{Cluster, Run, Server, files_under, random_bytes, replicas, wait_until};

pub const QUICK_DEATH: &str = "dfs.namenode.dead-after=2s";

pub fn fsck(cluster: &Cluster) -> Totals {
    let outcome = cluster.dfs(&["fsck", "/", "--json"]);
    serde_json::from_slice(&outcome.stdout).unwrap_or_else(|_| panic!("{}", outcome.stderr))
}

pub fn report(cluster: &Cluster) -> Report {
    serde_json::from_str(&cluster.dfs(&["admin", "report", "--json"]).text()).unwrap()
}

/// How many replicas each datanode has on disk.
pub fn spread(cluster: &Cluster) -> Vec<usize> {
    cluster.datanodes.iter().map(|node| replicas(&node.dir).len()).collect()
}

/// Stores a file of so many blocks, and gives its bytes.
pub fn put_blocks(cluster: &Cluster, path: &str, blocks: usize, replication: u16) -> Vec<u8> {
    let (bytes, replication) = (random_bytes(blocks as u64, blocks << 12), format!("-Ddfs.replication={replication}"));
    cluster.command(&["put", "-Ddfs.blocksize=4k", &replication, "-", path]).feed(&bytes).ok();
    bytes
}

/// A cluster that takes the blocks of [`put_blocks`].
pub fn cluster_with(datanodes: usize, settings: &[&str]) -> Cluster {
    Cluster::with(datanodes, &[&["dfs.namenode.fs-limits.min-block-size=0"], settings].concat())
}

#[track_caller]
pub fn wait_until_whole(cluster: &Cluster) {
    wait_until("every block to have just its replicas", || {
        let BlockCounts { over_replicated, mis_replicated, under_replicated, corrupt, missing, .. } =
            fsck(cluster).counts;
        over_replicated + mis_replicated + under_replicated + corrupt + missing == 0
    });
}

#[test]
fn a_dead_nodes_blocks_are_copied_and_trimmed_when_it_returns() {
    let mut cluster = cluster_with(3, &[QUICK_DEATH]);
    let bytes = put_blocks(&cluster, "/f", 20, 3);
    cluster.add_datanode(&[]);
    cluster.datanodes[0].kill();
    wait_until("the copies", || spread(&cluster) == [20; 4]);
    wait_until_whole(&cluster);
    let dead: Vec<_> = report(&cluster).datanodes.into_iter().filter(|node| node.state == NodeState::Dead).collect();
    assert_eq!(Vec::from_iter(dead.iter().map(|node| &node.address)), [&cluster.datanodes[0].address]);

    cluster.datanodes[0].start();
    wait_until("the trimming", || spread(&cluster).iter().sum::<usize>() == 60);
    wait_until_whole(&cluster);
    assert_eq!(cluster.cat("/f"), bytes);
}

#[test]
fn a_file_is_topped_up_when_nodes_come_and_follows_its_replication() {
    let mut cluster = cluster_with(1, &[]);
    let bytes = put_blocks(&cluster, "/f", 5, 3);
    assert_eq!(fsck(&cluster).counts.under_replicated, 5);
    cluster.add_datanode(&[]);
    cluster.add_datanode(&[]);
    wait_until("the copies", || spread(&cluster) == [5; 3]);
    cluster.datanodes[0].kill();
    assert_eq!(cluster.cat("/f"), bytes);
    cluster.datanodes[0].start();
    cluster.dfs(&["setrep", "1", "/f"]).ok();
    wait_until("the trimming", || spread(&cluster).iter().sum::<usize>() == 5);
    assert_eq!(cluster.cat("/f"), bytes);
}

#[test]
fn replicas_spread_to_a_second_rack_when_there_is_one() {
    let mut cluster = cluster_with(2, &[]);
    put_blocks(&cluster, "/f", 6, 2);
    cluster.add_datanode(&["--rack", "/other"]);
    wait_until("the move", || matches!(spread(&cluster)[..], [a, b, 6] if a + b == 6));
    wait_until_whole(&cluster);
}

#[test]
fn the_scrub_finds_rot_and_a_good_replica_replaces_it() {
    let mut cluster = cluster_with(2, &["dfs.datanode.scan.period.hours=200ms"]);
    let bytes = put_blocks(&cluster, "/f", 1, 2);
    let dir = &cluster.datanodes[0].dir;
    replicas(dir)[0].flip(0, 1).unwrap();
    wait_until("the repair", || matches!(&replicas(dir)[..], [only] if only.byte(0) == Some(bytes[0])));
    wait_until_whole(&cluster);
    cluster.datanodes[1].kill();
    assert_eq!(cluster.cat("/f"), bytes);
}

#[test]
fn fsck_reports_a_file_that_rot_keeps_from_being_cut() {
    let cluster = cluster_with(1, &[]);
    cluster.put("/f", &[7; 1300]);
    replicas(&cluster.datanodes[0].dir)[0].flip(1200, 1).unwrap();
    cluster.dfs(&["truncate", "1100", "/f"]).ok();
    wait_until("the verdict", || fsck(&cluster).counts.corrupt == 1);
}

#[test]
fn a_reader_finds_rot_and_the_last_copy_is_kept() {
    let mut cluster = cluster_with(1, &[]);
    put_blocks(&cluster, "/f", 1, 2);
    replicas(&cluster.datanodes[0].dir)[0].flip(0, 1).unwrap();
    assert!(cluster.dfs(&["cat", "/f"]).fails_with("hecksum").stdout.is_empty());
    wait_until("the verdict", || fsck(&cluster).counts.corrupt == 1);
    let outcome = cluster.dfs(&["fsck", "/"]);
    assert!(outcome.code == Some(1) && String::from_utf8_lossy(&outcome.stdout).contains("/f: CORRUPT blk_"));

    // Once another block has been through repair, so has this one.
    put_blocks(&cluster, "/later", 1, 2);
    cluster.add_datanode(&[]);
    wait_until("the other block's copy", || spread(&cluster) == [2, 1]);
    assert_eq!(fsck(&cluster).counts.corrupt, 1);
}

#[test]
fn a_restart_in_any_order_copies_nothing_and_needs_nobody() {
    let mut cluster = cluster_with(4, &[]);
    let bytes = put_blocks(&cluster, "/f", 20, 2);
    let on_disk = |cluster: &Cluster| Vec::from_iter(cluster.datanodes.iter().map(|node| replicas(&node.dir)));
    let before = on_disk(&cluster);
    cluster.namenode.kill();
    cluster.datanodes.iter_mut().for_each(Server::kill);
    cluster.datanodes[0].spawn();
    cluster.namenode.start();
    cluster.datanodes[0].wait_ready();
    cluster.dfs(&["mkdir", "/at-once"]).ok();
    cluster.datanodes[1..].iter_mut().for_each(Server::start);
    assert_eq!(cluster.cat("/f"), bytes);
    wait_until("the roll call", || !report(&cluster).awaiting_datanodes);
    assert_eq!(on_disk(&cluster), before);
}

#[test]
fn a_datanode_that_meets_the_wrong_namenode_keeps_its_blocks_and_says_what_to_do() {
    let mut cluster = cluster_with(1, &[]);
    let bytes = put_blocks(&cluster, "/f", 3, 1);
    let (dir, aside) = (cluster.namenode.dir.clone(), cluster.local().join("namenode"));
    cluster.namenode.kill();
    fs::rename(&dir, &aside).unwrap();
    cluster.namenode.start();
    wait_until("the advice", || cluster.datanodes[0].log().contains("Start the namenode on its old directory"));
    cluster.namenode.kill();
    fs::remove_dir_all(&dir).unwrap();
    fs::rename(&aside, &dir).unwrap();
    cluster.namenode.start();
    cluster.datanodes[0].restart();
    assert_eq!(cluster.cat("/f"), bytes);
}

#[test]
fn a_namenode_rebuilds_sled_but_refuses_a_damaged_or_lost_log() {
    let mut cluster = cluster_with(0, &[]);
    cluster.dfs(&["mkdir", "/first", "/second"]).ok();
    let dir = cluster.namenode.dir.clone();
    cluster.namenode.kill();
    fs::remove_dir_all(dir.join("sled")).unwrap();
    cluster.namenode.start();
    cluster.dfs(&["test", "-d", "/second"]).ok();
    cluster.namenode.kill();

    let start = || cluster.dfs(&["namenode", "--listen", "127.0.0.1:0", "--dir", dir.to_str().unwrap()]);
    let segment = files_under(&dir.join("metadata")).remove(0);
    let mut bytes = fs::read(&segment).unwrap();
    let at = bytes.windows(6).position(|window| window == b"/first").unwrap();
    bytes[at] ^= 1;
    fs::write(&segment, bytes).unwrap();
    start().fails_with("it is damaged at byte");
    fs::remove_dir_all(dir.join("metadata")).unwrap();
    start().fails_with("the log is gone");
}
