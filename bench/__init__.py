"""Times dfs beside Hadoop, Spark, DuckDB and Unix tools, and writes docs/performance.md."""
