//! WebHDFS for dfs.
