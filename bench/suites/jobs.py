"""Every kind of job, beside the engines that users would otherwise pick."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from bench import alone, engines, inputs
from bench.context import Bench
from bench.engines import Engine, Trial
from bench.measure import GIB, MIB
from bench.report import ABSENT, Table, duration, size, speedup, time_and_memory
from bench.scores import Score
from bench.workloads import BY_NAME, ROW, Workload
from rig.clusters import Cluster, Dfs

OURS: dict[str, Engine] = {"dfs": engines.dfs_cluster, "dfs `--local`": engines.dfs_local}
PEERS: dict[str, Engine] = {
    "Hadoop": engines.hadoop,
    "warm Spark": engines.spark,
    "DuckDB": engines.duck,
    "Unix pipe": engines.pipe,
}
AIMS = {"Hadoop": 10, "warm Spark": 3}
NAMES = list(BY_NAME)


def tables(bench: Bench) -> Iterator[Table | Score]:
    chosen = [BY_NAME[name] for name in bench.chosen(NAMES)]
    length, full_length = bench.scale.peer_job, bench.scale.job
    peers = PEERS if bench.peers else {}
    header = ["job", *OURS, *peers]
    rows = {workload.name: [workload.name, "failed"] + [ABSENT] * (len(header) - 2) for workload in chosen}
    with Dfs(bench.folder()) as cluster:
        series = Series(bench, cluster, length)
        for index, workload in enumerate(chosen):
            with bench.surviving(f"{workload.name} on {size(length)}"):
                times = series.compare(workload, {**OURS, **peers})
                rows[workload.name][1:] = cells(times, peers)
                print(*rows[workload.name], sep="  ", file=sys.stderr)
                yield from scores(bench, workload, times)
            series.keep_only({later.input for later in chosen[index + 1 :]})
    caption = f"**Input of {size(length)}.** In brackets, how many times as fast dfs on the cluster is."
    if full_length != length:
        caption += " The last column has the time and the largest task's peak memory, with no peer beside it."
        header.append(f"dfs on {size(full_length)}")
        footprints = dict(alone.footprints(bench, chosen, full_length))
        for name, row in rows.items():
            row.append(time_and_memory(footprints.get(name)))
    yield Table(caption, header, list(rows.values()))


def cells(times: dict[str, float], peers: dict[str, Engine]) -> list[str]:
    def beside(theirs: float | None) -> str:
        return f"{duration(theirs)} ({speedup(times['dfs'], theirs)})" if theirs else ABSENT

    return [*(duration(times[name]) for name in OURS), *(beside(times.get(name)) for name in peers)]


def scores(bench: Bench, workload: Workload, times: dict[str, float]) -> Iterator[Score]:
    length = bench.scale.peer_job
    for peer, aim in AIMS.items():
        if peer in times:
            limit = bench.limits.write * length / MIB if workload.writes_all else None
            yield Score(f"{workload.name}, {size(length)}", peer, "s", times["dfs"], times[peer], aim, limit=limit)


class Series:
    """The jobs at one size, where one may read what another wrote."""

    def __init__(self, bench: Bench, cluster: Cluster, length: int) -> None:
        self.bench = bench
        self.cluster = cluster
        self.length = length
        self.written = bench.folder()
        self.generated: dict[str, Path] = {}

    def compare(self, workload: Workload, on: dict[str, Engine]) -> dict[str, float]:
        trial = Trial(self.bench, self.cluster, workload, self.input(workload.input), sparing=self.length > GIB)
        is_an_input = any(other.input == workload.name for other in BY_NAME.values())
        return trial.compare(on, self.written / workload.name if is_an_input else None)

    def input(self, kind: str) -> Path | int:
        if kind == "rows":
            return self.length // ROW
        if kind not in BY_NAME:
            return self.generated.setdefault(kind, inputs.local(kind, self.length))
        if not (self.written / kind).exists():
            self.compare(BY_NAME[kind], {"dfs": engines.dfs_local})
        return self.written / kind

    def keep_only(self, kinds: set[str]) -> None:
        for folder in self.written.iterdir():
            if folder.name not in kinds:
                shutil.rmtree(folder)
        if self.length > GIB:
            for kind in set(self.generated) - kinds:
                inputs.discard(self.generated.pop(kind))
