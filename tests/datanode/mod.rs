//! Datanodes that die, hang, rot and fill up.

mod disks;
mod restarts;
mod writers;

use std::fs;
use std::path::Path;

use dfs_client::blocking::{FileSystem, FileWriter};
use dfs_client::{CreateOptions, Credentials};

use crate::harness::{Cluster, random_bytes, replicas, wait_until};

const BLOCK: usize = 1 << 20;

fn connect(cluster: &Cluster, settings: &[(&str, &str)]) -> FileSystem {
    let config = settings.iter().fold(cluster.config(), |config, (key, value)| config.with(*key, *value));
    let user = uzers::get_current_username().unwrap().into_string().unwrap();
    FileSystem::new(None, &config.with("dfs.blocksize", "1m"), Credentials::user(user)).unwrap()
}

fn create(fs: &FileSystem, path: &str) -> FileWriter {
    fs.create(path, &CreateOptions::default()).unwrap()
}

/// The addresses of the nodes that the namenode gives for a file's last block.
fn holders(fs: &FileSystem, path: &str) -> Vec<String> {
    let blocks = fs.block_locations(path, 0, u32::MAX.into()).unwrap();
    blocks.last().unwrap().nodes.iter().map(|node| node.address().to_string()).collect()
}

/// Kills all datanodes but one.
fn leave_only(cluster: &mut Cluster, address: &str) {
    cluster.datanodes.iter_mut().filter(|node| node.address != address).for_each(|node| node.kill());
}
