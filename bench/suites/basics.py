"""What a new user meets first: WordCount, a sort, a large file, short commands, and an idle cluster."""

import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from bench import engines, inputs, outputs
from bench.context import Bench
from bench.engines import Engine, Trial
from bench.measure import MIB, median_seconds, resident_memory, wait_until_idle
from bench.report import ABSENT, Table, duration, rate, size, speedup
from bench.scores import Score
from bench.workloads import SORT_LINES, WORDCOUNT, Workload
from rig.cache import DFS_BIN
from rig.clusters import Cluster, Dfs, Hdfs
from rig.process import environment

OURS: dict[str, Engine] = {"dfs": engines.dfs_cluster, "dfs `--local`": engines.dfs_local}
PEERS: dict[str, Engine] = {
    "DuckDB": engines.duck,
    "GNU sort": engines.pipe,
    "warm Spark": engines.spark,
    "Hadoop": engines.hadoop,
}


def tables(bench: Bench) -> Iterator[Table | Score]:
    with Dfs(bench.folder()) as cluster:
        with bench.surviving("jobs"):
            yield from jobs(bench, cluster)
        with bench.surviving("large file"):
            yield large_file(bench, cluster)
    with bench.surviving("idle cluster"):
        yield from idle_cluster(bench)


def jobs(bench: Bench, cluster: Cluster) -> Iterator[Table | Score]:
    rows = []

    def race(name: str, workload: Workload, length: int, *peers: str) -> tuple[str, dict[str, float]]:
        trial = Trial(bench, cluster, workload, inputs.local(workload.input, length))
        times = trial.compare(OURS | {peer: PEERS[peer] for peer in peers if bench.peers})
        rows.append([work := f"{name}, {size(length)}", *(duration(times.get(engine)) for engine in OURS | PEERS)])
        return work, times

    work, times = race("WordCount", WORDCOUNT, bench.scale.text, "DuckDB")
    yield Score(work, "DuckDB", "s", times["dfs"], times.get("DuckDB"), 3)
    work, times = race("Sort", SORT_LINES.stored_once(), bench.scale.lines, "DuckDB", "GNU sort")
    faster = min("DuckDB", "GNU sort", key=lambda peer: times.get(peer, 0))
    yield Score(work, faster, "s", times["dfs"], times.get(faster), 2, copies=1)
    work, times = race("WordCount", WORDCOUNT, 1000, "DuckDB", "warm Spark", "Hadoop")
    yield Score(work, "warm Spark", "s", times["dfs"], times.get("warm Spark"), 0.1, deadline=True)

    ours = median_seconds(lambda: cluster.dfs("ls", "/"), 7 * bench.scale.runs)
    theirs = median_seconds(lambda: cluster.hadoop_fs("-ls", "/"), bench.scale.runs) if bench.peers else None
    rows.append(["`ls /`", duration(ours), *[ABSENT] * len(PEERS), duration(theirs)])
    yield Table("**Whole commands.**", ["work", *OURS, *PEERS], rows)


def large_file(bench: Bench, cluster: Cluster) -> Table:
    source, runs = inputs.local("noise", bench.scale.large_file), bench.scale.runs
    copy = bench.folder() / "copy"

    def clear() -> None:
        cluster.dfs("rm", "-f", "/large")
        wait_until_idle(cluster.servers[0])

    def cat(target: Path) -> None:
        with target.open("wb") as stdout:
            subprocess.run([DFS_BIN, "cat", "/large"], env=environment(cluster.env()), stdout=stdout, check=True)

    limits, mib = bench.limits, bench.scale.large_file / MIB
    put = median_seconds(lambda: cluster.dfs("put", source, "/large"), runs, clear) / mib
    read = median_seconds(lambda: cat(Path("/dev/null")), runs) / mib
    cat(copy)
    outputs.require_agreement({"source": outputs.of_bytes([source]), "cat": outputs.of_bytes([copy])})
    copy.unlink()
    rows = [
        [name, rate(1, ours), rate(1, limit), speedup(ours, limit)]
        for name, ours, limit in (
            ("`put`, against writing and syncing three copies", put, limits.write),
            ("`cat`, against `sendfile` over loopback", read, limits.send),
        )
    ]
    caption = f"**A file of {size(bench.scale.large_file)}**, in MiB/s."
    return Table(caption, ["command", "dfs", "the machine alone", "ratio"], rows)


def idle_cluster(bench: Bench) -> Iterator[Score]:
    def start(kind: type[Dfs | Hdfs]) -> tuple[float, float]:
        began = time.perf_counter()
        with kind(bench.folder()) as cluster:
            taken = time.perf_counter() - began
            time.sleep(bench.scale.operation_seconds)
            return taken, resident_memory(cluster.servers[0].process.pid)

    def typical(kind: type[Dfs | Hdfs]) -> list[float]:
        return [statistics.median(each) for each in zip(*(start(kind) for _ in range(bench.scale.runs)), strict=True)]

    ours, theirs = typical(Dfs), typical(Hdfs) if bench.peers else [None, None]
    yield Score("new cluster of three datanodes: time to start", "HDFS", "s", ours[0], theirs[0], 20)
    yield Score("idle cluster: resident memory", "HDFS", "MiB", ours[1], theirs[1], 20)
