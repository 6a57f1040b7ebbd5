"""A namenode that is filled with one-block files, whose three replicas simulated datanodes report."""

import json
import re
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.client_load import ClientLoad, our_client
from bench.measure import resident_memory, wait_until_idle
from rig.clusters import DfsNodes
from rig.process import Server, run

FILES_PER_FOLDER = 100_000
PATIENCE = 600


@dataclass(frozen=True)
class Reading:
    """The namenode at one number of files. Memory and disk are in bytes."""

    files: int
    seconds_to_fill: float
    resident: int
    tree: float | None
    disk: int


@dataclass(frozen=True)
class Restart:
    """Seconds from the start of the process until it answers, and until it has heard of every replica."""

    serving: float
    reported: float
    resident: int


@dataclass(frozen=True)
class Growth:
    readings: list[Reading]
    restart: Restart


class LargeNamespace:
    def __init__(self, cluster: DfsNodes, load: ClientLoad) -> None:
        self.cluster = cluster
        self.load = load
        self.files = 0
        self._seconds = 0.0

    @property
    def namenode(self) -> Server:
        return self.cluster.servers[0]

    def grow_to(self, files: int) -> Reading:
        while self.files < files:
            more = min(FILES_PER_FOLDER, files - self.files)
            self._seconds += self.load.do(f"/from-{self.files}", "record", more)
            self.files += more
        self._await_reports()
        wait_until_idle(self.namenode)
        resident, tree = resident_memory(self.namenode.process.pid), self._gauge("dfs_namenode_tree_bytes")
        disk = int(run(["du", "--summarize", "--block-size=1", self.cluster.data]).stdout.split()[0])
        return Reading(files, self._seconds, resident, tree, disk)

    def restart(self) -> Restart:
        serving = seconds_to_restart(self.cluster, signal.SIGKILL, "/from-0/part-0000000")
        start = time.perf_counter()
        self._await_reports()
        return Restart(serving, serving + time.perf_counter() - start, resident_memory(self.namenode.process.pid))

    def _await_reports(self) -> None:
        deadline = time.monotonic() + PATIENCE
        while self._replicas() != 3 * self.files:
            if time.monotonic() > deadline:
                raise TimeoutError("the namenode has not heard of every replica")
            time.sleep(0.2)

    def _replicas(self) -> int:
        return sum(node["replicas"] for node in json.loads(self._get("/api/v1/admin/datanodes"))["items"])

    def _get(self, route: str) -> str:
        return run(["curl", "-sSf", "--noproxy", "*", f"http://{self.cluster.address}{route}"]).stdout.decode()

    def _gauge(self, name: str) -> float | None:
        found = re.search(rf"^{name} (\S+)$", self._get("/metrics"), re.MULTILINE)
        return float(found[1]) if found else None


@contextmanager
def large_namespace(folder: Path) -> Iterator[LargeNamespace]:
    """With no datanodes yet."""
    with DfsNodes(folder, datanodes=0) as cluster, ClientLoad(our_client(cluster), folder) as load:
        yield LargeNamespace(cluster, load)


def grow(folder: Path, files: int) -> Growth:
    """Readings at a hundredth, a tenth and all of `files`, then a restart after `kill -9`."""
    with large_namespace(folder) as namespace:
        namespace.load.do("/", "datanodes", 3)
        return Growth([namespace.grow_to(files // part) for part in (100, 10, 1)], namespace.restart())


def seconds_to_restart(cluster: DfsNodes, stop: signal.Signals, path: str) -> float:
    """From the start of the new process until it has answered a `stat` of `path`."""
    cluster.servers[0].process.send_signal(stop)
    cluster.servers[0].process.communicate()
    start = time.perf_counter()
    cluster.start_namenode_again()
    cluster.dfs("stat", path)
    return time.perf_counter() - start
