"""Jobs on dfs alone, at sizes where the disk holds little more than one job's input and output."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bench import inputs
from bench.context import Bench
from bench.engines import PATIENCE, expand
from bench.measure import Footprint, footprint_of_tasks, wait_until_idle
from bench.workloads import BY_NAME, ROW, Workload
from rig.clusters import Cluster, Dfs
from rig.process import run


def footprints(bench: Bench, workloads: Sequence[Workload], size: int) -> Iterator[tuple[str, Footprint]]:
    """By name, for the jobs that succeed. None is run twice in one run of the benchmark."""
    with Dfs(bench.folder()) as cluster:
        chain = Chain(cluster, size)
        for workload in workloads:
            with bench.surviving(f"{workload.name} on {size} bytes"):
                if (workload.name, size) not in bench.footprints:
                    bench.footprints[workload.name, size] = chain.run(workload)
                yield workload.name, bench.footprints[workload.name, size]


@dataclass
class Chain:
    """The cluster holds one input, in one replica, and the last job's output."""

    cluster: Cluster
    size: int
    input: str = ""
    output: str = ""

    def run(self, workload: Workload) -> Footprint:
        self._provide(workload.input)
        self.cluster.dfs("rm", "-r", "-f", "/output")
        wait_until_idle(*self.cluster.servers)
        os.sync()
        command = expand(workload.command, self.size // ROW if workload.input == "rows" else "/input", "/output")
        footprint = footprint_of_tasks(
            self.cluster.servers[0], lambda: run(command, env=self.cluster.env(), timeout=PATIENCE)
        )
        self.output = workload.name
        self._check(workload)
        return footprint

    def _provide(self, kind: str) -> None:
        if kind == self.input:
            return
        if kind in BY_NAME and kind != self.output:
            self.run(BY_NAME[kind])
        self.input = self.output = ""
        self.cluster.dfs("rm", "-r", "-f", "/input")
        if kind in BY_NAME:
            self.cluster.dfs("mv", "/output", "/input")
            self.cluster.dfs("setrep", "-w", "1", "/input")
        elif kind != "rows":
            self.cluster.dfs("rm", "-r", "-f", "/output")
            inputs.store_once(self.cluster, kind, self.size, "/input")
        self.input = kind

    def _check(self, workload: Workload) -> None:
        """With no peer to compare with, only the output's length is known, and `teravalidate`'s verdict."""
        written = self._length("/output")
        if workload.writes_all:
            right = written == (self.size // ROW * ROW if workload.input == "rows" else self._length("/input"))
        elif workload.name == "teravalidate":
            right = self.cluster.dfs("cat", "/output/part-*").stdout.split()[:-1] == [b"checksum"]
        else:
            right = written > 0
        if not right:
            raise RuntimeError(f"a wrong output, of {written} bytes")

    def _length(self, path: str) -> int:
        return int(self.cluster.dfs("count", path).stdout.split()[2])
