//! A client for dfs and HDFS.
