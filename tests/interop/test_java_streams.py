"""Hadoop's Java writer on dfs: flushes, appends, lease recovery, and datanodes that fail under it."""

import base64
import random
import signal
import time
from collections.abc import Iterator
from pathlib import Path

import pytest

from rig.clusters import Cluster, DfsNodes
from rig.java import SOURCES, java
from rig.process import Server

BLOCK = 1 << 20
NO_SPARE_NODE = "dfs.client.block.write.replace-datanode-on-failure.best-effort=true"


class Writer:
    """Works `Streams.java`, and remembers what it wrote."""

    def __init__(self, jvm: Server, cluster: Cluster, path: str, *settings: str) -> None:
        self.jvm = jvm
        self.path = path
        self.written = b""
        self.random = random.Random(4)
        self.do("connect", cluster.url, f"dfs.blocksize={BLOCK}", *settings)
        self.do("create", path)

    def do(self, *words: str) -> str:
        verdict, _, answer = self.jvm.ask(" ".join(words)).partition(" ")
        if verdict != "ok":
            raise OSError(answer)
        return answer

    def write(self, length: int) -> None:
        more = self.random.randbytes(length)
        self.do("write", base64.b64encode(more).decode())
        self.written += more

    def assert_all_readable(self) -> None:
        found = base64.b64decode(self.do("read", self.path))
        assert len(found) == len(self.written)
        assert found == self.written


@pytest.fixture(scope="module")
def jvm(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    server = Server(java("Streams", sources=[SOURCES / "streams"]), tmp_path_factory.mktemp("streams") / "log")
    yield server
    server.kill()


@pytest.mark.parametrize("flush", ["hflush", "hsync"])
def test_flushed_bytes_are_visible_before_close(jvm: Server, cluster: Cluster, folder: str, flush: str) -> None:
    writer = Writer(jvm, cluster, folder)
    # Within a chunk, to a chunk's end, to a block's end, and across blocks.
    for length in (1, 699, 100, 224, BLOCK - 1024, 1, BLOCK + 300):
        writer.write(length)
        writer.do(flush)
        writer.assert_all_readable()
    writer.do("close")
    writer.assert_all_readable()


def test_appends_continue_from_any_length(jvm: Server, cluster: Cluster, folder: str) -> None:
    writer = Writer(jvm, cluster, folder)
    writer.do("close")
    for length in (700, 1, 323, BLOCK - 1024, 5, BLOCK):
        writer.do("append", folder)
        writer.write(length)
        writer.do("hflush")
        writer.assert_all_readable()
        writer.do("close")
    writer.assert_all_readable()


def test_lease_recovery_keeps_flushed_bytes_and_ends_the_writer(jvm: Server, cluster: Cluster, folder: str) -> None:
    writer = Writer(jvm, cluster, folder)
    writer.write(BLOCK + 700)
    writer.do("hflush")
    with pytest.raises(OSError, match="AlreadyBeingCreatedException"):
        writer.do("intrude", folder)

    writer.do("recover", folder)
    deadline = time.monotonic() + 30
    while writer.do("closed", folder) != "true":
        assert time.monotonic() < deadline, "the file was never closed"
        time.sleep(0.01)

    with pytest.raises(OSError, match="Exception"):
        writer.do("write", "AAAA")
        writer.do("close")
    writer.do("intrude", folder)
    writer.assert_all_readable()


@pytest.mark.parametrize("position", [0, 1, 2])
@pytest.mark.parametrize(("datanodes", "settings"), [(4, []), (3, [NO_SPARE_NODE])], ids=["spare", "no-spare"])
def test_a_write_survives_a_killed_datanode(
    jvm: Server, tmp_path: Path, position: int, datanodes: int, settings: list[str]
) -> None:
    with DfsNodes(tmp_path, datanodes=datanodes) as cluster:
        writer = Writer(jvm, cluster, "/f", *settings)
        writer.write(300_700)
        writer.do("hflush")
        victim = writer.do("pipeline").split()[position]
        writer.write(200_000)
        cluster.datanodes[victim].kill()

        writer.write(100_000)
        writer.do("hflush")
        pipeline = writer.do("pipeline").split()
        assert sorted(pipeline) == sorted(set(cluster.datanodes) - {victim})
        writer.write(2 * BLOCK)
        writer.do("close")

        # The newest member alone must hold everything, what it was sent to catch up included.
        for address in pipeline[:-1]:
            cluster.datanodes[address].kill()
        writer.assert_all_readable()


@pytest.mark.parametrize("position", [0, 1, 2])
def test_a_write_survives_a_hung_datanode(jvm: Server, tmp_path: Path, position: int) -> None:
    with DfsNodes(tmp_path, {"dfs.datanode.pipeline-timeout": "2s"}) as cluster:
        # Java adds 5 s for each node of the pipeline to its timeout.
        writer = Writer(jvm, cluster, "/f", NO_SPARE_NODE, "dfs.client.socket-timeout=1000")
        writer.write(300_700)
        writer.do("hflush")
        victim = writer.do("pipeline").split()[position]
        cluster.datanodes[victim].process.send_signal(signal.SIGSTOP)

        writer.write(100_000)
        writer.do("hsync")
        assert set(writer.do("pipeline").split()) == set(cluster.datanodes) - {victim}
        writer.do("close")
        writer.assert_all_readable()


def test_a_write_survives_a_datanode_that_fills_up(jvm: Server, tmp_path: Path) -> None:
    with DfsNodes(tmp_path, datanodes=2) as cluster:
        small = cluster.add_datanode({"dfs.datanode.capacity": "1100k"})
        writer = Writer(jvm, cluster, "/f")
        writer.write(700)
        writer.do("hflush")
        assert small in writer.do("pipeline").split()
        cluster.dfs("-D", f"dfs.blocksize={BLOCK}", "put", "-", "/filler", stdin=bytes(600_000))
        cluster.add_datanode()

        writer.write(800_000)
        writer.do("hsync")
        assert set(writer.do("pipeline").split()) == set(cluster.datanodes) - {small}
        writer.write(BLOCK)
        writer.do("close")
        writer.assert_all_readable()


def test_without_a_spare_or_the_setting_java_gives_up_and_the_flushed_bytes_stay(jvm: Server, tmp_path: Path) -> None:
    with DfsNodes(tmp_path) as cluster:
        writer = Writer(jvm, cluster, "/f")
        writer.write(700)
        writer.do("hflush")
        cluster.datanodes[writer.do("pipeline").split()[0]].kill()
        writer.do("write", "AAAA")
        with pytest.raises(OSError, match="replace-datanode-on-failure"):
            writer.do("hflush")
        assert writer.do("recover", "/f") == "true"
        writer.assert_all_readable()


def test_an_append_survives_a_datanode_killed_since_the_close(jvm: Server, tmp_path: Path) -> None:
    with DfsNodes(tmp_path, datanodes=4) as cluster:
        writer = Writer(jvm, cluster, "/f")
        writer.write(700)
        writer.do("hflush")
        victim = writer.do("pipeline").split()[1]
        writer.do("close")
        cluster.datanodes[victim].kill()

        writer.do("append", "/f")
        writer.write(BLOCK)
        writer.do("close")
        writer.assert_all_readable()
