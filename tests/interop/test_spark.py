"""Spark, with its own Hadoop client, keeping tables in dfs."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from rig.clusters import Cluster
from rig.java import SHORT_LIVED
from rig.spark import spark_session

ROWS = 100_000
Days = dict[int, tuple[int, int]]


def write_then_overwrite(table: str, scratch: Path) -> tuple[Days, Days]:
    """Each day's count and sum of ids, as read back after each write."""
    with spark_session(scratch, " ".join(SHORT_LIVED)) as spark:

        def days() -> Days:
            intact = spark.read.parquet(table).where("payload = md5(string(id))")
            rows = spark.sql("SELECT day, count(*), sum(id) FROM {t} GROUP BY day", t=intact).collect()
            return {day: (count, total) for day, count, total in rows}

        events = spark.range(ROWS, numPartitions=2).selectExpr("id", "id % 4 AS day", "md5(string(id)) AS payload")
        events.write.partitionBy("day").parquet(table)
        written = days()
        fix = events.where("id = 3").write.option("partitionOverwriteMode", "dynamic")
        fix.mode("overwrite").partitionBy("day").parquet(table)
        return written, days()


def test_writes_overwrites_and_reads_partitioned_parquet(cluster: Cluster, folder: str, tmp_path: Path) -> None:
    table = f"{cluster.url}{folder}/events"
    # PySpark runs Python between fork and exec, which hangs in a process that has used hdfs-native.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as driver:
        written, overwritten = driver.submit(write_then_overwrite, table, tmp_path).result()

    assert written == {day: (ROWS // 4, sum(range(day, ROWS, 4))) for day in range(4)}
    assert overwritten == {**written, 3: (1, 3)}
    listed = cluster.dfs("ls", "-C", table).stdout.decode().split()
    assert [path.rsplit("/", 1)[1] for path in listed] == ["_SUCCESS", "day=0", "day=1", "day=2", "day=3"]
