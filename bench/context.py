"""What the suites of one run share: the scale, the inputs, and servers that are slow to warm."""

import sys
import tempfile
import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from pyspark.sql import SparkSession

from bench.client_load import ClientLoad, Round, java_client
from bench.measure import GIB, MIB
from rig.cache import CACHE, ROOT, cached
from rig.clusters import Cluster, Dfs, Hdfs
from rig.java import java
from rig.process import run
from rig.spark import spark_session


@dataclass(frozen=True)
class Scale:
    """Sizes are in bytes."""

    runs: int
    text: int
    lines: int
    large_file: int
    small_files: int
    small_files_on_hdfs: int
    small_job: int
    large_job: int
    namespace: int
    warm_up_seconds: float
    round: Round


FULL = Scale(
    runs=3,
    text=512 * MIB,
    lines=500_000_000,
    large_file=GIB,
    small_files=10_000,
    small_files_on_hdfs=1_000,
    small_job=MIB,
    large_job=200 * MIB,
    namespace=1_000_000,
    warm_up_seconds=90,
    round=Round(large_mib=512, creates=1_000, reads=10_000, changes=10_000, stats=20_000),
)
QUICK = Scale(
    runs=1,
    text=4 * MIB,
    lines=4_000_000,
    large_file=16 * MIB,
    small_files=100,
    small_files_on_hdfs=20,
    small_job=MIB // 8,
    large_job=2 * MIB,
    namespace=5_000,
    warm_up_seconds=0,
    round=Round(large_mib=8, creates=50, reads=200, changes=200, stats=200),
)


class Bench:
    """One run. Leaving a `with` block stops what it started and deletes its scratch files."""

    def __init__(self, scale: Scale, peers: bool, only_jobs: Sequence[str]) -> None:
        self.scale = scale
        self.peers = peers
        self.only_jobs = only_jobs
        self.failures: list[str] = []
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

    def input(self, kind: str, size: int) -> Path:
        """A file made by `Inputs.java`, kept for later runs."""
        sources = ROOT / "bench/java/inputs"

        def write(folder: Path) -> None:
            run(java("Inputs", kind, str(size), folder / kind, sources=[sources], flags=()))

        return cached(f"input-{kind}", f"{size} {(sources / 'Inputs.java').read_text()}", write) / kind

    @cached_property
    def spark(self) -> SparkSession:
        return self._stack.enter_context(spark_session(self.folder()))

    @cached_property
    def load(self) -> ClientLoad:
        return self._stack.enter_context(ClientLoad(java_client(), self.folder(), self.scale.round))

    @cached_property
    def dfs(self) -> Cluster:
        return self._stack.enter_context(Dfs(self.folder()))

    @cached_property
    def warm_hdfs(self) -> Cluster:
        """Apache HDFS, as durable as dfs, after long enough under load for the JVM to compile it."""
        hdfs = Hdfs(self.folder(), {"dfs.datanode.synconclose": "true"}, flags=["-Xmx4g"])
        self._stack.enter_context(hdfs)
        self.load.warm_up(hdfs, self.scale.warm_up_seconds)
        return hdfs
