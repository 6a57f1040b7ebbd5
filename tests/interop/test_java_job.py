"""Java MapReduce jobs, on Hadoop's own local runner, with their data in dfs."""

import random
from collections import Counter
from pathlib import Path

from rig.clusters import Cluster, definitions
from rig.java import jar_of, java, local_runner
from rig.process import run


def hadoop_jar(cluster: Cluster, scratch: Path, job: str, *args: str) -> None:
    """What Hadoop's `hadoop jar` does with its examples jar."""
    settings = {"fs.defaultFS": cluster.url, "mapreduce.job.reduces": "2", **local_runner(scratch)}
    jar = jar_of("hadoop-mapreduce-examples")
    run(java("org.apache.hadoop.util.RunJar", jar, job, *definitions(settings), *args), cwd=scratch)


def test_wordcount_reads_splits_from_dfs_and_commits_there(cluster: Cluster, folder: str, tmp_path: Path) -> None:
    rng = random.Random(5)
    lines = [" ".join(f"w{rng.randrange(500)}" for _ in range(10)) for _ in range(5000)]
    cluster.dfs("-D", "dfs.blocksize=64k", "put", "-", f"{folder}.txt", stdin="\n".join(lines).encode())

    hadoop_jar(cluster, tmp_path, "wordcount", f"{folder}.txt", folder)

    names = cluster.dfs("stat", "%n", f"{folder}/*").stdout.decode().split()
    assert names == ["_SUCCESS", "part-r-00000", "part-r-00001"]
    rows = cluster.dfs("cat", f"{folder}/part-*").stdout.decode().splitlines()
    assert sorted(rows) == sorted(f"{word}\t{count}" for word, count in Counter(" ".join(lines).split()).items())


def test_terasort_finds_its_side_file_in_dfs(cluster: Cluster, folder: str, tmp_path: Path) -> None:
    def rows(name: str) -> list[bytes]:
        content = cluster.dfs("cat", f"{folder}/{name}/part-*").stdout
        return [content[at : at + 100] for at in range(0, len(content), 100)]

    hadoop_jar(cluster, tmp_path, "teragen", "20000", f"{folder}/rows")
    hadoop_jar(cluster, tmp_path, "terasort", f"{folder}/rows", f"{folder}/sorted")

    assert len(rows("rows")) == 20_000
    assert rows("sorted") == sorted(rows("rows"))
