//! A client for dfs and HDFS.

pub mod codec;
pub mod sequence_file;
