"""Every kind of job, on a small and a large input, beside the engines that users would otherwise pick."""

import sys
from collections.abc import Iterator
from pathlib import Path

from bench import engines
from bench.context import Bench
from bench.engines import Engine, Trial
from bench.report import ABSENT, Table, duration, size, speedup
from bench.workloads import WORKLOADS, Workload
from rig.clusters import Cluster, Dfs

OURS: dict[str, Engine] = {"dfs": engines.dfs_cluster, "dfs `--local`": engines.dfs_local}
PEERS: dict[str, Engine] = {
    "Hadoop": engines.hadoop,
    "warm Spark": engines.spark,
    "DuckDB": engines.duck,
    "Unix pipe": engines.pipe,
}
BY_NAME = {workload.name: workload for workload in WORKLOADS}


def tables(bench: Bench) -> Iterator[Table]:
    chosen = [BY_NAME[name] for name in bench.only_jobs] or WORKLOADS
    peers = PEERS if bench.peers else {}
    with Dfs(bench.folder()) as cluster:
        # Large first: it leaves Spark as warm as it gets for the small ones.
        for length in (bench.scale.large_job, bench.scale.small_job):
            series = Series(bench, cluster, length)
            rows = []
            for workload in chosen:
                cells = ["failed"] + [ABSENT] * (len(OURS) + len(peers) - 1)
                with bench.surviving(f"{workload.name} on {size(length)}"):
                    times = series.compare(workload, {**OURS, **peers})
                    cells = [duration(times[name]) for name in OURS]
                    cells += [beside(times["dfs"], times.get(name), workload.aims.get(name, 1)) for name in peers]
                rows.append([workload.name, *cells])
                print(*rows[-1], sep="  ", file=sys.stderr)
            caption = f"**Input of {size(length)}.** In brackets, how many times as fast dfs on the cluster is."
            yield Table(caption, ["job", *OURS, *peers], rows)


def beside(ours: float, theirs: float | None, aim: float) -> str:
    return f"{duration(theirs)} ({speedup(ours, theirs, aim)})" if theirs else ABSENT


class Series:
    """The jobs at one size, where one may read what another wrote."""

    def __init__(self, bench: Bench, cluster: Cluster, length: int) -> None:
        self.bench = bench
        self.cluster = cluster
        self.length = length
        self.kept = bench.folder()

    def compare(self, workload: Workload, on: dict[str, Engine]) -> dict[str, float]:
        needed_later = any(other.input == workload.name for other in WORKLOADS)
        trial = Trial(self.bench, self.cluster, workload, self.input(workload.input))
        return trial.compare(on, self.kept / workload.name if needed_later else None)

    def input(self, kind: str) -> Path | int:
        if kind == "rows":
            return self.length // 100
        if kind not in BY_NAME:
            return self.bench.input(kind, self.length)
        if not (self.kept / kind).exists():
            self.compare(BY_NAME[kind], {"dfs": engines.dfs_local})
        return self.kept / kind
