//! Reading and writing while servers die, hang or hold damaged data.

use std::io::{Read, Write};
use std::time::{Duration, Instant};

use dfs_client::blocking::{FileSystem, FileWriter};
use dfs_client::{CreateOptions, ErrorKind};
use rustix::process::Signal;

use super::{BLOCK, connect, damage, refused, small_blocks};
use crate::harness::{Cluster, random_bytes};

const IMPATIENT: &[(&str, &str)] = &[("dfs.client.socket-timeout", "1s")];

/// The nodes of the last block of `path`, in the order of its pipeline if it is open.
fn holders(fs: &FileSystem, path: &str) -> Vec<String> {
    let last = fs.block_locations(path, 0, u64::MAX).unwrap().pop().unwrap();
    last.nodes.iter().map(|node| node.address().to_string()).collect()
}

fn flushed(fs: &FileSystem, path: &str, data: &[u8]) -> FileWriter {
    let mut writer = fs.create(path, &Default::default()).unwrap();
    writer.write_all(data).unwrap();
    writer.hflush().unwrap();
    writer
}

/// Writes a file, during which `signal` hits the node at `position` of its pipeline.
fn write_through(cluster: &mut Cluster, position: usize, signal: Signal) {
    let (fs, path) = (connect(cluster, IMPATIENT), format!("/{position}"));
    let data = random_bytes(position as u64, 3 * BLOCK + 9);
    let mut writer = flushed(&fs, &path, &data[..BLOCK + 700]);
    let victim = cluster.datanode_at(&holders(&fs, &path)[position]);
    victim.signal(signal);
    writer.write_all(&data[BLOCK + 700..]).unwrap();
    writer.close().unwrap();
    assert!(fs.read(&path).unwrap() == data, "position {position}");
    victim.restart();
    assert!(connect(cluster, &[]).read(&path).unwrap() == data, "with the stale node back at {position}");
}

#[test]
fn a_write_goes_on_with_no_spare_when_any_node_dies() {
    let mut cluster = small_blocks(3);
    (0..3).for_each(|position| write_through(&mut cluster, position, Signal::KILL));
}

#[test]
fn a_write_goes_on_with_no_spare_when_any_node_hangs() {
    std::thread::scope(|scope| {
        for position in 0..3 {
            scope.spawn(move || write_through(&mut small_blocks(3), position, Signal::STOP));
        }
    });
}

#[test]
fn a_spare_node_joins_the_pipeline_with_all_that_was_flushed() {
    let mut cluster = small_blocks(4);
    let (fs, data) = (connect(&cluster, &[]), random_bytes(1, 30_000));
    let mut writer = flushed(&fs, "/f", &data[..20_001]);
    let first = holders(&fs, "/f");
    cluster.datanode_at(&first[1]).kill();
    writer.write_all(&data[20_001..]).unwrap();
    writer.close().unwrap();
    first.iter().for_each(|address| cluster.datanode_at(address).kill());
    assert!(fs.read("/f").unwrap() == data);
}

#[test]
fn nodes_that_failed_lately_are_used_again_rather_than_leave_a_block_one_replica() {
    let mut cluster = small_blocks(3);
    let fs = connect(&cluster, &[]);
    let writer = flushed(&fs, "/before", b"x");
    cluster.datanodes[1..].iter_mut().for_each(|node| node.kill());
    writer.close().unwrap();
    cluster.datanodes[1..].iter_mut().for_each(|node| node.start());
    let _open = flushed(&fs, "/after", b"x");
    assert_eq!(holders(&fs, "/after").len(), 3);
}

#[test]
fn closes_and_appends_go_on_while_one_node_is_left_and_then_fail() {
    let mut cluster = small_blocks(3);
    let (fs, data) = (connect(&cluster, &[]), random_bytes(2, 5000));
    let writer = flushed(&fs, "/f", &data[..700]);
    cluster.datanodes[0].kill();
    writer.close().unwrap();
    cluster.datanodes[1].kill();
    let mut writer = fs.append("/f").unwrap();
    writer.write_all(&data[700..]).unwrap();
    writer.hsync().unwrap();
    assert!(fs.read("/f").unwrap() == data);
    cluster.datanodes[2].kill();
    let error = writer.close().unwrap_err();
    assert!(error.message().contains("cannot write /f") && error.message().contains(&cluster.datanodes[2].address));
    assert!(fs.write("/g", b"x").is_err());
    assert_eq!(fs.list("/").unwrap().len(), 1);
}

#[test]
fn a_write_goes_on_across_a_restart_of_the_namenode() {
    let mut cluster = small_blocks(2);
    let (fs, data) = (connect(&cluster, &[]), random_bytes(3, 3 * BLOCK));
    let mut writer = flushed(&fs, "/f", &data[..700]);
    cluster.namenode.restart();
    writer.write_all(&data[700..]).unwrap();
    writer.close().unwrap();
    assert!(fs.read("/f").unwrap() == data);
}

#[test]
fn a_reader_moves_on_when_its_node_dies_or_hangs() {
    let mut cluster = Cluster::start();
    // More than the sockets hold, so that the stream is cut in the middle.
    let (fs, data) =
        (connect(&cluster, &[IMPATIENT[0], ("dfs.client-write-packet-size", "1m")]), random_bytes(4, 24 << 20));
    let mut writer = fs.create("/f", &CreateOptions::default()).unwrap();
    writer.write_all(&data).unwrap();
    writer.close().unwrap();
    let mut readers: Vec<_> = (0..4).map(|_| fs.open("/f").unwrap()).collect();
    readers.iter_mut().for_each(|reader| reader.read_exact(&mut [0; 1000]).unwrap());
    let nodes = holders(&fs, "/f");
    cluster.datanode_at(&nodes[0]).kill();
    cluster.datanode_at(&nodes[1]).signal(Signal::STOP);
    for mut reader in readers {
        let mut rest = Vec::new();
        reader.read_to_end(&mut rest).unwrap();
        assert!(rest == data[1000..]);
    }
}

#[test]
fn a_reader_joins_the_sound_parts_of_damaged_replicas_and_never_returns_the_rest() {
    let mut cluster = small_blocks(3);
    let (fs, data) = (connect(&cluster, &[]), random_bytes(5, 2 * BLOCK));
    fs.write("/mended", &data[..BLOCK]).unwrap();
    fs.write("/lost", &data[BLOCK..]).unwrap();
    let nodes = holders(&fs, "/mended");
    for (index, node) in nodes.iter().enumerate() {
        damage(&mut cluster, node, &data[index * 10_000 + 600..][..32]);
        damage(&mut cluster, node, &data[BLOCK + 5000..][..32]);
    }
    assert!(fs.read("/mended").unwrap() == data[..BLOCK]);

    let (mut reader, mut got) = (fs.open("/lost").unwrap(), Vec::new());
    let error = dfs_client::Error::from(reader.read_to_end(&mut got).unwrap_err());
    assert!(error.kind() == ErrorKind::Checksum && error.message().contains("/lost"), "{error}");
    assert!(got == data[BLOCK..][..4608]);
}

#[test]
fn a_reader_never_mixes_a_file_with_its_replacement() {
    let cluster = small_blocks(1);
    let (fs, data) = (connect(&cluster, &[]), random_bytes(6, 2 * BLOCK));
    fs.write("/f", &data).unwrap();
    let reader = fs.open("/f").unwrap();
    fs.write("/f", &random_bytes(7, 2 * BLOCK)).unwrap();
    let error = crate::harness::wait_for("the old blocks to go", || {
        reader.read_at(0, usize::MAX).inspect(|got| assert!(*got == data)).err()
    });
    assert!(error.message().contains("was replaced"), "{error}");
}

#[test]
fn with_no_namenode_listening_a_call_fails_within_the_promised_time_and_names_the_address() {
    let mut cluster = small_blocks(0);
    cluster.namenode.kill();
    let started = Instant::now();
    let error = FileSystem::connect(&cluster.url()).unwrap_err();
    assert!(started.elapsed() < Duration::from_secs(5));
    assert!(error.message().starts_with(&format!("cannot reach the namenode at {}", cluster.namenode.address)));
    assert_eq!(refused(connect(&cluster, &[]).status("/")), ErrorKind::Unreachable);
}
