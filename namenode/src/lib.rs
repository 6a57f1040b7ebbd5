//! The dfs namenode: namespace, block map and replicated log.

pub mod namespace;
