//! The namenode's answers to clients, through the real binary.

mod leases;
mod refusals;
mod restarts;

use dfs_client::blocking::{FileSystem, block_on};
use dfs_client::{CreateOptions, Credentials};
use dfs_protocol::proto::{CreateFlag, CreateRequest, FsPermission};
use dfs_protocol::rpc::Method;
use dfs_protocol::{ErrorKind, Result};

use crate::harness::Cluster;

const BLOCK: usize = 2048;

fn connect(cluster: &Cluster) -> FileSystem {
    FileSystem::new(None, &cluster.config().with("dfs.blocksize", BLOCK.to_string()), Credentials::from_env()).unwrap()
}

fn call<M: Method>(fs: &FileSystem, request: &M) -> Result<M::Response> {
    block_on(fs.as_async().call(request))
}

/// Opens a file as the lease holder `writer`, which renews nothing by itself.
fn create_request(path: &str) -> CreateRequest {
    CreateRequest {
        src: path.into(),
        masked: FsPermission { perm: 0o644 },
        client_name: "writer".into(),
        create_flag: CreateFlag::Create as u32,
        replication: 1,
        block_size: BLOCK as u64,
        ..Default::default()
    }
}

/// Leaves `bytes` synced in a file whose writer is gone.
fn abandon(fs: &FileSystem, path: &str, bytes: &[u8]) {
    let mut file = fs.create(path, &CreateOptions::default()).unwrap();
    std::io::Write::write_all(&mut file, bytes).unwrap();
    file.hsync().unwrap();
    file.abort();
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.message().contains(words), "{error:?}");
}
