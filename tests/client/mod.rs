//! The `dfs-client` crate against real servers.

mod data;
mod examples;
mod faults;
mod namespace;
mod trash;

use std::fmt::Debug;

use dfs_client::blocking::FileSystem;
use dfs_client::{Credentials, ErrorKind, Result};

use crate::harness::Cluster;

const BLOCK: usize = 64 << 10;

/// A cluster whose files have blocks of [`BLOCK`] bytes.
pub fn small_blocks(datanodes: usize) -> Cluster {
    Cluster::with(datanodes, &["dfs.namenode.fs-limits.min-block-size=0", &format!("dfs.blocksize={BLOCK}")])
}

/// The superuser's view of `cluster`. Its packets are small, so that a block has several.
pub fn connect(cluster: &Cluster, settings: &[(&str, &str)]) -> FileSystem {
    let mut config = cluster.config().with("dfs.client-write-packet-size", "8k");
    config.extend(settings.iter().copied());
    FileSystem::new(None, &config, Credentials::user(dfs_protocol::os_user())).unwrap()
}

/// Flips a bit of `bytes` where the datanode at `address` has stored them.
pub fn damage(cluster: &mut Cluster, address: impl ToString, bytes: &[u8]) {
    use std::os::unix::fs::FileExt;

    let found = crate::harness::files_under(&cluster.datanode_at(address).dir).into_iter().find_map(|path| {
        let at = std::fs::read(&path).ok()?.windows(bytes.len()).position(|window| window == bytes)?;
        Some((path, at))
    });
    let (path, at) = found.expect("the node holds those bytes");
    std::fs::File::options().write(true).open(path).unwrap().write_all_at(&[bytes[0] ^ 1], at as u64).unwrap();
}

#[track_caller]
fn refused<T: Debug>(outcome: Result<T>) -> ErrorKind {
    outcome.unwrap_err().kind()
}
