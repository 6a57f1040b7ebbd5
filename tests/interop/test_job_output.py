"""Streaming and the sort benchmark write the same part files on our engine as on Hadoop's."""

import random
import shlex
from pathlib import Path

import pytest

from rig.clusters import Cluster, definitions
from rig.java import java, local_runner
from rig.process import run

LIB = "org.apache.hadoop.mapred.lib"
# Hadoop leaves the order of equal keys open, so no case's output depends on it.
STREAMING = {
    "combiner": """-numReduceTasks 3 -mapper "cut -d . -f 1" -combiner uniq -reducer uniq""",
    "map-only": """-D stream.map.output.field.separator=. -mapper "tr a-c A-C" -reducer NONE""",
    "key-fields": f"""
        -D stream.map.output.field.separator=. -D stream.num.map.output.key.fields=3
        -D mapreduce.map.output.key.field.separator=. -D mapreduce.partition.keypartitioner.options=-k1.2,1
        -D mapreduce.job.output.key.comparator.class={LIB}.KeyFieldBasedComparator
        -D "mapreduce.partition.keycomparator.options=-k2,2nr -k1,1r -k3,3n"
        -partitioner {LIB}.KeyFieldBasedPartitioner -numReduceTasks 4 -mapper cat -reducer cat""",
}


def on_hadoop(cluster: Cluster, scratch: Path, main: str, *args: str) -> None:
    settings = definitions({"fs.defaultFS": cluster.url, **local_runner(scratch)})
    run(java(f"org.apache.hadoop.{main}", *settings, *args), cwd=scratch)


def parts(cluster: Cluster, folder: str) -> dict[str, bytes]:
    names = cluster.dfs("stat", "%n", f"{folder}/part-*").stdout.decode().split()
    return {name: cluster.dfs("cat", f"{folder}/{name}").stdout for name in names}


@pytest.mark.parametrize("case", STREAMING)
def test_streaming(cluster: Cluster, folder: str, tmp_path: Path, case: str) -> None:
    rng = random.Random(8)
    rows = (f"{''.join(rng.choices('abcé', k=3))}.{rng.randrange(-20, 200)}.{n}.rest.of\tit\n" for n in range(2000))
    cluster.dfs("put", "-", f"{folder}.txt", stdin="".join(rows).encode())
    flags = [*shlex.split(STREAMING[case]), "-input", f"{folder}.txt", "-output"]

    on_hadoop(cluster, tmp_path, "streaming.HadoopStreaming", *flags, f"{folder}/theirs")
    cluster.dfs("job", "stream", *flags, f"{folder}/ours")

    assert parts(cluster, f"{folder}/ours") == parts(cluster, f"{folder}/theirs")


def test_teragen_and_teravalidate(cluster: Cluster, folder: str, tmp_path: Path) -> None:
    cluster.dfs("job", "run", "teragen", "-D", "mapreduce.job.maps=3", "10000", f"{folder}/rows")
    cluster.dfs("job", "run", "terasort", "--reducers", "3", f"{folder}/rows", f"{folder}/sorted")
    cluster.dfs("job", "run", "teravalidate", f"{folder}/sorted", f"{folder}/report")

    on_hadoop(cluster, tmp_path, "examples.terasort.TeraGen", "10000", f"{folder}/their-rows")
    on_hadoop(cluster, tmp_path, "examples.terasort.TeraValidate", f"{folder}/sorted", f"{folder}/their-report")

    # Hadoop's local runner generates every row in one map.
    assert b"".join(parts(cluster, f"{folder}/rows").values()) == parts(cluster, f"{folder}/their-rows")["part-m-00000"]
    assert parts(cluster, f"{folder}/report") == parts(cluster, f"{folder}/their-report")
