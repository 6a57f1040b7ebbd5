"""Installs and starts what the interop suite and the benchmarks share: dfs, Hadoop and the JVM."""
