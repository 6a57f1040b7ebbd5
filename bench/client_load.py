"""A client library, Hadoop's or ours, in a process of its own that does rounds of every operation."""

import time
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from bench.measure import cpu_seconds, wait_until_idle
from rig.cache import EXAMPLES, ROOT
from rig.clusters import Cluster
from rig.java import java
from rig.process import Argument, Server


@dataclass(frozen=True)
class Round:
    """How much of each operation a round does."""

    large_mib: int
    creates: int
    reads: int
    changes: int
    stats: int

    def counts(self) -> dict[str, int]:
        """By the names of `ClientLoad.java`, in an order where each finds what it needs."""
        return {
            "write": self.large_mib,
            "read": self.large_mib,
            "ranges": self.reads // 2,
            "create": self.creates,
            "open": self.reads,
            "stat": self.stats,
            "mkdirs": self.changes,
            "rename": self.changes,
            "delete": self.changes,
        }


@dataclass(frozen=True)
class Cost:
    """Seconds for one operation (or MiB): on the clock, and of the server's and the client's CPU."""

    wall: float
    server: float
    client: float


def java_client() -> list[Argument]:
    """One JVM serves for any number of clusters."""
    return java("ClientLoad", sources=[ROOT / "bench/java/client"], flags=["-Xmx2g"])


def our_client(cluster: Cluster) -> list[Argument]:
    return [EXAMPLES / "bench-client-load", cluster.url]


class ClientLoad:
    def __init__(self, command: list[Argument], folder: Path, size: Round) -> None:
        self.size = size
        self.client = Server(command, folder / "client.log")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.client.kill()

    def round(self, cluster: Cluster, keep: bool = True) -> dict[str, Cost]:
        """With `keep` the files stay, so that no server is deleting blocks while another is timed."""
        folder = f"{cluster.url}/load-{uuid.uuid4()}"
        processes = (cluster.servers[0], self.client)
        costs = {}
        for operation, count in self.size.counts().items():
            before = [cpu_seconds(process) for process in processes]
            wall = float(self.client.ask(f"{folder} {operation} {count} {self.size.creates}"))
            server, client = (cpu_seconds(process) - was for process, was in zip(processes, before, strict=True))
            costs[operation] = Cost(wall / count, server / count, client / count)
        if not keep:
            self.client.ask(f"{folder} clear 0 0")
        return costs

    def warm_up(self, cluster: Cluster, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self.round(cluster, keep=False)
        # The last round's files stay; by its end those before it are gone from the disk.
        self.round(cluster)
        wait_until_idle(cluster.servers[0])
