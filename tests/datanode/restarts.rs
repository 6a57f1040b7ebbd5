//! What a datanode holds and serves after it comes back.

use std::io::Write;

use super::*;
use crate::harness::{Run, Server, dfs};

#[test]
fn closed_and_flushed_bytes_survive_the_death_of_every_process() {
    let (mut cluster, data) = (Cluster::start(), random_bytes(1, 2 * BLOCK + 700));
    let fs = connect(&cluster, &[]);
    fs.write("/closed", &data).unwrap();
    let mut open = create(&fs, "/open");
    open.write_all(&data).unwrap();
    open.hflush().unwrap();

    cluster.namenode.kill();
    cluster.datanodes.iter_mut().for_each(Server::kill);
    cluster.datanodes[2].spawn();
    cluster.namenode.start();
    cluster.datanodes[2].wait_ready();

    let fs = connect(&cluster, &[]);
    assert!(fs.read("/closed").unwrap() == data);
    cluster.datanodes[0].start();
    wait_until("the file to be recovered", || fs.recover_lease("/open").unwrap());
    assert!(fs.read("/open").unwrap() == data);
}

#[test]
fn an_open_file_whose_nodes_are_all_away_is_not_taken_for_empty() {
    let mut cluster = Cluster::with(1, &[]);
    let fs = connect(&cluster, &[]);
    let mut open = create(&fs, "/open");
    open.write_all(b"synced").unwrap();
    open.hsync().unwrap();

    cluster.namenode.kill();
    cluster.datanodes[0].kill();
    cluster.namenode.start();
    cluster.dfs(&["cat", "/open"]).fails_with("no live datanode holds it");
    assert_eq!(crate::repair::fsck(&cluster).counts.missing, 1);

    cluster.dfs(&["admin", "forget", &cluster.datanodes[0].address]).ok();
    let other = connect(&cluster, &[]);
    wait_until("the file to be closed", || other.recover_lease("/open").unwrap());
}

#[test]
fn a_replica_that_missed_an_append_is_never_served() {
    let (mut cluster, data) = (Cluster::with(2, &[]), random_bytes(2, 3000));
    let fs = connect(&cluster, &[]);
    fs.write("/f", &random_bytes(3, 3000)).unwrap();
    cluster.datanodes[0].kill();
    // The stale replica has the right length, and the wrong bytes.
    fs.truncate("/f", 100).unwrap();
    wait_until("the truncation", || fs.is_file_closed("/f").unwrap());
    let mut writer = fs.append("/f").unwrap();
    writer.write_all(&data[100..]).unwrap();
    writer.close().unwrap();

    cluster.datanodes[1].kill();
    cluster.datanodes[0].start();
    assert!(!holders(&fs, "/f").contains(&cluster.datanodes[0].address));
    assert!(fs.read("/f").is_err());
    cluster.datanodes[1].start();
    assert!(fs.read("/f").unwrap()[100..] == data[100..]);
}

#[test]
fn a_node_that_was_away_deletes_the_replicas_of_removed_files() {
    let mut cluster = Cluster::with(2, &[]);
    let fs = connect(&cluster, &[]);
    fs.write("/kept", b"kept").and(fs.write("/removed", &random_bytes(4, BLOCK + 1))).unwrap();
    assert!(cluster.datanodes[0].stop().success());
    fs.delete("/removed", false).unwrap();
    cluster.datanodes[0].start();
    wait_until("the deletions", || cluster.datanodes.iter().all(|node| replicas(&node.dir).len() == 1));
    cluster.datanodes[1].kill();
    assert_eq!(fs.read("/kept").unwrap(), b"kept");
}

#[test]
fn a_namenode_formatted_anew_destroys_nothing() {
    let mut cluster = Cluster::with(1, &[]);
    connect(&cluster, &[]).write("/f", b"precious").unwrap();
    let (dir, aside) = (cluster.namenode.dir.clone(), cluster.local().join("aside"));
    cluster.namenode.kill();
    fs::rename(&dir, &aside).unwrap();
    cluster.namenode.start();
    let node = &mut cluster.datanodes[0];
    wait_until("the running node to say what is wrong", || node.log().contains("No block has been touched"));
    node.kill();
    dfs(&node.args).arg("--dir").arg(&node.dir).args(["--listen", &node.address]).run().fails_with("old directory");

    cluster.namenode.kill();
    fs::remove_dir_all(&dir).and_then(|()| fs::rename(&aside, &dir)).unwrap();
    cluster.namenode.start();
    cluster.datanodes[0].start();
    assert_eq!(connect(&cluster, &[]).read("/f").unwrap(), b"precious");
}
