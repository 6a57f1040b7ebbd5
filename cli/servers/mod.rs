//! The commands that run servers. They join the crates into nodes, and put those on sockets.

mod addresses;
mod cluster;
mod datanode;
mod logs;
mod namenode;
mod nodes;
mod process;
mod trust;

pub use cluster::{ClusterArgs, cluster};
pub use datanode::{DatanodeArgs, datanode};
pub use namenode::{NamenodeArgs, namenode};
use nodes::Nodes;
pub use process::run_until_signal;
