"""What the suites of one run share: the scale, and servers and measurements that are slow to get."""

import sys
import tempfile
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Self

from pyspark.sql import SparkSession

from bench import inputs, large_namespace, machine
from bench.client_load import ClientLoad, Rounds, java_client
from bench.measure import Footprint
from bench.scale import Scale
from rig.cache import CACHE
from rig.clusters import Cluster, Dfs, Hdfs
from rig.java import THROUGHPUT
from rig.spark import spark_session

HDFS_SETTINGS = {
    "dfs.datanode.synconclose": "true",
    # A handler for each of the load generator's callers, and no edit for a read.
    "dfs.namenode.handler.count": "16",
    "dfs.namenode.accesstime.precision": "0",
}


class Bench:
    """One run. Leaving a `with` block stops what it started and deletes its scratch files."""

    def __init__(self, scale: Scale, peers: bool, only_jobs: Sequence[str]) -> None:
        self.scale = scale
        self.peers = peers
        self.only_jobs = only_jobs
        self.failures: list[str] = []
        # Of jobs on dfs alone, by name and size.
        self.footprints: dict[tuple[str, int], Footprint] = {}
        self._stack = ExitStack()
        # Not under /tmp, which may be in memory and would make syncs free.
        self._scratch = self._stack.enter_context(tempfile.TemporaryDirectory(prefix="scratch-", dir=CACHE))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @contextmanager
    def surviving(self, what: str) -> Iterator[None]:
        """Reports a failure and goes on, so that one broken case does not cost the whole run."""
        try:
            yield
        except Exception:
            print(f"{what} failed:\n{traceback.format_exc()}", file=sys.stderr)
            self.failures.append(what)

    def folder(self) -> Path:
        """A new, empty folder."""
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def chosen(self, names: Iterable[str]) -> list[str]:
        """Those that `--job` leaves."""
        return [name for name in names if name in self.only_jobs or not self.only_jobs]

    @cached_property
    def limits(self) -> machine.Limits:
        return machine.limits(inputs.local("noise", self.scale.large_file), self.folder(), self.scale.runs)

    @cached_property
    def namespace_growth(self) -> large_namespace.Growth:
        return large_namespace.grow(self.folder(), self.scale.largest_namespace)

    @cached_property
    def spark(self) -> SparkSession:
        return self._stack.enter_context(spark_session(self.folder()))

    @cached_property
    def java(self) -> ClientLoad:
        return self._stack.enter_context(ClientLoad(java_client(), self.folder()))

    @cached_property
    def dfs(self) -> Cluster:
        return self._stack.enter_context(Dfs(self.folder()))

    @cached_property
    def warm_hdfs(self) -> Hdfs:
        """Apache HDFS, as durable as dfs, after long enough under load for the JVM to compile it."""
        hdfs = self._stack.enter_context(Hdfs(self.folder(), HDFS_SETTINGS, flags=[*THROUGHPUT, "-Xms2g", "-Xmx4g"]))
        rounds = Rounds(self.java, hdfs, self.scale.round, hdfs.url)
        rounds.warm_up(self.scale.warm_up_seconds, self.scale.operation_seconds)
        return hdfs
