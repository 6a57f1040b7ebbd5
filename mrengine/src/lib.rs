//! MapReduce for dfs: job API, tasks, shuffle and scheduler.
