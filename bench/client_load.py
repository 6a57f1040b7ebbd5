"""A load generator in a process of its own, and its rounds of every operation on a cluster."""

import statistics
import time
import uuid
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Self

from bench.measure import cpu_seconds, wait_until_idle
from rig.cache import EXAMPLES, ROOT
from rig.clusters import Cluster
from rig.java import THROUGHPUT, java
from rig.process import Argument, Server

# By the names of `ClientLoad.java`, in an order where each finds what it needs.
LABELS = {
    "write": "large write",
    "read": "large read",
    "ranges": "random 64 KiB read",
    "create": "4 KiB create",
    "open": "4 KiB read",
    "stat": "stat",
    "mkdirs": "mkdirs",
    "rename": "rename",
    "delete": "delete",
}
BY_THE_MIB = ("write", "read")
CHANGES = ("mkdirs", "rename", "delete")


def label_with_unit(operation: str) -> str:
    return LABELS[operation] + (", MiB" if operation in BY_THE_MIB else "")


@dataclass(frozen=True)
class Cost:
    """Seconds for one operation (or MiB): on the clock, and of the servers' and the client's CPU."""

    wall: float
    server: float
    client: float


Costs = dict[str, Cost]


def medians(rounds: Sequence[Costs]) -> Costs:
    def median(operation: str) -> Cost:
        return Cost(*map(statistics.median, zip(*(astuple(costs[operation]) for costs in rounds), strict=True)))

    return {operation: median(operation) for operation in rounds[0]}


@dataclass(frozen=True)
class Round:
    """How much of each operation a round does. One with a count of 0 is left out."""

    large_mib: int = 0
    ranges: int = 0
    creates: int = 0
    reads: int = 0
    stats: int = 0
    changes: int = 0
    # How often the large file is read.
    passes: int = 1

    def counts(self) -> dict[str, int]:
        large = [self.large_mib, self.large_mib if self.passes else 0]
        amounts = [*large, self.ranges, self.creates, self.reads, self.stats, *[self.changes] * len(CHANGES)]
        return {operation: count for operation, count in zip(LABELS, amounts, strict=True) if count}

    def times(self, factor: float) -> Round:
        scaled = Round(*(max(1, round(amount * factor)) if amount else 0 for amount in astuple(self)))
        return replace(scaled, passes=self.passes)

    def lasting(self, seconds: float, costs: Costs) -> Round:
        """The round in which each operation takes about `seconds`. The large file keeps its size."""

        def count(*operations: str, each: int = 1) -> int:
            if operations[0] not in costs:
                return 0
            return max(1, round(seconds / each / statistics.mean(costs[operation].wall for operation in operations)))

        return replace(
            self,
            ranges=count("ranges"),
            # Creates are slow, so the last few of a round would weigh too much in a short one.
            creates=2 * count("create"),
            reads=count("open"),
            stats=count("stat"),
            changes=count(*CHANGES),
            passes=count("read", each=self.large_mib),
        )


def java_client() -> list[Argument]:
    """One JVM serves for any number of clusters."""
    return java("ClientLoad", sources=[ROOT / "bench/java/client"], flags=[*THROUGHPUT, "-Xms1g", "-Xmx2g"])


def our_client(cluster: Cluster) -> list[Argument]:
    return [EXAMPLES / "bench-client-load", cluster.url]


class ClientLoad:
    def __init__(self, command: list[Argument], folder: Path) -> None:
        self.client = Server(command, folder / "client.log")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.client.kill()

    def do(self, folder: str, operation: str, count: int = 0, files: int = 0) -> float:
        """The seconds that it took."""
        return float(self.client.ask(f"{folder} {operation} {count} {files}"))


class Rounds:
    """A load generator's work on one cluster, in folders under `root`. The Java client needs a URL there."""

    def __init__(self, load: ClientLoad, cluster: Cluster, size: Round, root: str = "") -> None:
        self.load = load
        self.cluster = cluster
        self.size = size
        self._root = root
        self._folders: list[str] = []

    def run(self, size: Round | None = None) -> Costs:
        """Its files stay until `clear`, so that no server is deleting blocks while another is timed."""
        size = size or self.size
        self._folders.append(folder := f"{self._root}/load-{uuid.uuid4()}")

        def cpu() -> tuple[float, float]:
            return cpu_seconds(*self.cluster.servers), cpu_seconds(self.load.client)

        costs = {}
        for operation, count in size.counts().items():
            repeats, before = size.passes if operation == "read" else 1, cpu()
            wall = sum(self.load.do(folder, operation, count, size.creates) for _ in range(repeats))
            spent = [now - was for now, was in zip(cpu(), before, strict=True)]
            costs[operation] = Cost(*(taken / count / repeats for taken in (wall, *spent)))
        wait_until_idle(*self.cluster.servers)
        return costs

    def clear(self) -> None:
        while self._folders:
            self.load.do(self._folders.pop(), "clear")

    def warm_up(self, seconds: float, operation_seconds: float) -> None:
        """Runs short rounds for `seconds`, then sizes later ones so that each operation takes `operation_seconds`."""
        deadline = time.monotonic() + seconds
        short = self.size.times(0.1)
        costs = self.run(short)
        while True:
            costs = self.run(short.lasting(operation_seconds / 4, costs))
            self.clear()
            if time.monotonic() > deadline:
                break
        self.size = self.size.lasting(operation_seconds, costs)
