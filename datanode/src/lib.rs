//! The dfs datanode: replica store and data pipelines.
