//! Writes that outlive a node of their pipeline, and files that outlive their writer.

use std::io::Write;

use rustix::process::Signal;

use super::*;

const IMPATIENT: &str = "dfs.datanode.pipeline-timeout=2s";

/// Writes a file, and calls `harm` in the middle of its first block with the pipeline. Gives the nodes that end it.
fn write_through(fs: &FileSystem, path: &str, data: &[u8], harm: impl FnOnce(&[String])) -> Vec<String> {
    let mut writer = create(fs, path);
    writer.write_all(&data[..100_700]).unwrap();
    writer.hflush().unwrap();
    harm(&holders(fs, path));
    writer.write_all(&data[100_700..700_000]).unwrap();
    writer.hsync().unwrap();
    let pipeline = holders(fs, path);
    writer.write_all(&data[700_000..]).unwrap();
    writer.close().unwrap();
    assert!(fs.read(path).unwrap() == data);
    pipeline
}

#[test]
fn a_write_goes_on_with_no_spare_when_any_node_is_killed() {
    let (mut cluster, data) = (Cluster::start(), random_bytes(1, 2 * BLOCK + 5));
    for position in 0..3 {
        let (fs, mut victim) = (connect(&cluster, &[]), String::new());
        let pipeline = write_through(&fs, &format!("/{position}"), &data, |pipeline| {
            victim.clone_from(&pipeline[position]);
            cluster.datanode_at(&victim).kill();
        });
        assert!(pipeline.len() == 2 && !pipeline.contains(&victim));
        cluster.datanode_at(&victim).start();
    }
}

#[test]
fn a_spare_takes_a_killed_nodes_place_with_all_that_was_written() {
    let (mut cluster, data) = (Cluster::with(4, &[]), random_bytes(2, BLOCK - 5));
    let (fs, mut before) = (connect(&cluster, &[]), Vec::new());
    let after = write_through(&fs, "/f", &data, |pipeline| {
        before = pipeline.to_vec();
        cluster.datanode_at(&pipeline[1]).kill();
    });
    leave_only(&mut cluster, after.iter().find(|node| !before.contains(node)).unwrap());
    assert!(fs.read("/f").unwrap() == data);
}

#[test]
fn a_write_goes_on_when_any_node_hangs() {
    std::thread::scope(|scope| {
        for position in 0..3 {
            scope.spawn(move || {
                let (mut cluster, mut victim) = (Cluster::with(3, &[IMPATIENT]), String::new());
                let fs = connect(&cluster, &[("dfs.client.socket-timeout", "4s")]);
                let pipeline = write_through(&fs, "/f", &random_bytes(3, BLOCK - 5), |pipeline| {
                    victim.clone_from(&pipeline[position]);
                    cluster.datanode_at(&victim).signal(Signal::STOP);
                });
                assert!(!pipeline.contains(&victim));
            });
        }
    });
}

#[test]
fn a_write_goes_on_when_a_node_fills_up() {
    let mut cluster = Cluster::with(2, &[]);
    let small = cluster.add_datanode(&["-Ddfs.datanode.capacity=1100k"]).address.clone();
    let fs = connect(&cluster, &[]);
    let pipeline = write_through(&fs, "/f", &random_bytes(4, BLOCK - 5), |pipeline| {
        assert!(pipeline.contains(&small));
        // The namenode does not count an open replica, so it sends this file to the small node too.
        fs.write("/filler", &random_bytes(5, 600_000)).unwrap();
    });
    assert!(pipeline.len() == 2 && !pipeline.contains(&small));
}

#[test]
fn a_silent_writers_file_is_closed_at_its_flushed_length_although_a_node_is_dead() {
    let mut cluster = Cluster::with(3, &["dfs.namenode.lease-hard-limit-sec=2"]);
    let (fs, data) = (connect(&cluster, &[]), random_bytes(6, 70_001));
    let mut writer = create(&fs, "/f");
    writer.write_all(&data).unwrap();
    writer.hflush().unwrap();
    writer.write_all(b"never flushed").unwrap();
    cluster.datanodes[0].kill();
    let other = connect(&cluster, &[]);
    wait_until("the lease to expire", || other.is_file_closed("/f").unwrap());
    assert!(writer.close().is_err());
    assert!(other.read("/f").unwrap() == data);

    let mut writer = other.append("/f").unwrap();
    writer.write_all(b"more").unwrap();
    writer.close().unwrap();
    assert!(other.read("/f").unwrap() == [&data[..], b"more"].concat());
}

#[test]
fn an_append_to_a_weak_block_first_brings_it_up_to_strength() {
    // Repair is too slow to be what makes the copies.
    let mut cluster = Cluster::with(1, &["dfs.datanode.data.transfer.bandwidthPerSec=1"]);
    let (fs, data) = (connect(&cluster, &[]), random_bytes(9, BLOCK - 1));
    fs.write("/f", &data[..BLOCK - 100]).unwrap();
    cluster.add_datanode(&[]);
    cluster.add_datanode(&[]);
    let mut writer = fs.append("/f").unwrap();
    writer.write_all(&data[BLOCK - 100..]).unwrap();
    writer.close().unwrap();
    let last = cluster.datanodes[2].address.clone();
    leave_only(&mut cluster, &last);
    assert!(fs.read("/f").unwrap() == data);
}
