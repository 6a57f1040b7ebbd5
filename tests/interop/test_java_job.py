"""A Java MapReduce job, on Hadoop's own local runner, with its data in dfs."""

import random
from collections import Counter
from pathlib import Path

from rig.clusters import Cluster, definitions
from rig.java import SOURCES, java
from rig.process import run


def test_reads_splits_from_dfs_and_commits_there(cluster: Cluster, folder: str, tmp_path: Path) -> None:
    rng = random.Random(5)
    lines = [" ".join(f"w{rng.randrange(500)}" for _ in range(10)) for _ in range(5000)]
    cluster.hadoop_fs("-D", "dfs.blocksize=64k", "-put", "-", f"{folder}.txt", stdin="\n".join(lines).encode())

    settings = {
        "fs.defaultFS": cluster.url,
        "hadoop.tmp.dir": str(tmp_path),
        "mapreduce.jobtracker.staging.root.dir": str(tmp_path),
        "mapreduce.client.completion.pollinterval": "50",
        "mapreduce.job.reduces": "2",
    }
    run(java("WordCount", *definitions(settings), f"{folder}.txt", folder, sources=[SOURCES / "jobs"]))

    names = cluster.hadoop_fs("-stat", "%n", f"{folder}/*").stdout.decode().split()
    assert names == ["_SUCCESS", "part-r-00000", "part-r-00001"]
    rows = cluster.hadoop_fs("-cat", f"{folder}/part-*").stdout.decode().splitlines()
    assert sorted(rows) == sorted(f"{word}\t{count}" for word, count in Counter(" ".join(lines).split()).items())
