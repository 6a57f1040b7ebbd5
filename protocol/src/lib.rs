//! What the processes of a dfs cluster must agree on: framing, messages, errors, checksums, settings and tokens.

pub mod acl;
pub mod admin;
mod block;
pub mod checksum;
mod clock;
mod config;
pub mod delimited;
mod directory;
mod error;
pub mod group;
pub mod http;
mod listener;
pub mod metrics;
mod node;
pub mod reports;
pub mod rpc;
pub mod socket;
pub mod spelling;
mod tls;
pub mod transfer;
mod trust;
pub mod vint;
pub mod xattr;

/// Hadoop's messages, generated from `proto/`.
pub mod proto {
    include!(concat!(env!("OUT_DIR"), "/hdfs.rs"));
}

pub use block::{Block, BlockId, Generation, InodeId};
pub use clock::now_ms;
pub use config::{Config, catalog, parse_duration, parse_size};
pub use directory::{DataDir, sync_directory, write_synced};
pub use error::{Context, Error, ErrorKind, Result};
pub use listener::{Listener, Services, TransferService, resolve};
pub use node::{ClusterId, Datanode, NodeId};
pub use tls::{ServerTls, Tls};
pub use trust::{
    BlockAccess, BlockKey, Caller, Guard, GuardOptions, Loan, Peer, Secret, TokenRegistry, check_user_name,
    not_superuser, os_user, token,
};
