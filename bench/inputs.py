"""Seeded inputs, of the kinds that `Records.java` lists."""

import shlex
import shutil
from pathlib import Path

from rig.cache import DFS_BIN, ROOT, cached
from rig.clusters import Cluster
from rig.java import THROUGHPUT, java
from rig.process import Argument, run

SOURCES = ROOT / "bench/java/inputs"


def _generator(kind: str, size: int, target: Argument) -> list[Argument]:
    return java("Inputs", kind, str(size), target, sources=[SOURCES], flags=THROUGHPUT)


def write(kind: str, size: int, file: Path) -> None:
    run(_generator(kind, size, file))


def local(kind: str, size: int) -> Path:
    """A file that is kept for later runs, unless it is discarded."""
    key = "".join([str(size), *(file.read_text() for file in sorted(SOURCES.iterdir()))])
    return cached(f"input-{kind}", key, lambda folder: write(kind, size, folder / kind)) / kind


def discard(file: Path) -> None:
    shutil.rmtree(file.parent)


def store_once(cluster: Cluster, kind: str, size: int, path: str) -> None:
    """Writes it straight to the cluster in one replica, for a size at which the disk has no room for more."""
    put: list[Argument] = [DFS_BIN, "put", "-D", "dfs.replication=1", "-", path]
    pipeline = " | ".join(shlex.join(map(str, command)) for command in (_generator(kind, size, "/dev/stdout"), put))
    run(["bash", "-o", "pipefail", "-c", pipeline], env=cluster.env(), timeout=3600)
