"""Stock clients on a group of three namenodes, set up by `dfs admin client-config`, while its leaders are killed."""

import base64
import multiprocessing
import os
import random
import signal
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hdfs_native import Client

from rig.clusters import DfsGroup
from rig.java import SHORT_LIVED, SOURCES, java
from rig.process import Server
from rig.spark import spark_session


@pytest.fixture(scope="module")
def group(tmp_path_factory: pytest.TempPathFactory) -> Iterator[DfsGroup]:
    with DfsGroup(tmp_path_factory.mktemp("group"), {"dfs.namenode.fs-limits.min-block-size": "0"}) as started:
        yield started


def settings_of(group: DfsGroup) -> dict[str, str]:
    site = ElementTree.parse(group.conf_dir / "core-site.xml").getroot()
    return {setting.findtext("name", ""): setting.findtext("value", "") for setting in site}


def test_hadoops_client_writes_through_three_leader_kills(group: DfsGroup) -> None:
    jvm = Server(java("Streams", sources=[SOURCES / "streams"]), group.folder / "writer.log")
    noise = random.Random(7)
    written = bytearray()

    def do(*words: str) -> str:
        verdict, _, answer = jvm.ask(" ".join(words)).partition(" ")
        assert verdict == "ok", answer
        return answer

    def write_some() -> None:
        """Five blocks, and then a new lease, so that a kill is likely to meet a call."""
        more = noise.randbytes(5000)
        do("write", base64.b64encode(more).decode())
        do("hsync")
        written.extend(more)
        do("close")
        do("append", "/log")

    try:
        do("connect", group.url, "dfs.blocksize=1024", *(f"{key}={value}" for key, value in settings_of(group).items()))
        do("create", "/log")
        with ThreadPoolExecutor(1) as killer:
            for _ in range(3):
                write_some()
                term, leader = group.standing()
                killed = killer.submit(group.namenodes[leader].kill)
                while not killed.done():
                    write_some()
                write_some()
                assert group.standing()[0] > term
                group.start_namenode(leader)
        do("close")
        assert base64.b64decode(do("read", "/log")) == written
    finally:
        jvm.kill()
    assert group.dfs("cat", "/log").stdout == written


def test_hdfs_native_finds_the_next_leader(group: DfsGroup) -> None:
    client = Client(group.url, settings_of(group))
    client.mkdirs("/native/before", create_parent=True)
    _, leader = group.standing()
    group.namenodes[leader].kill()
    with suppress(OSError):  # It fails the one call that meets the broken connection, and does not send it again.
        client.get_file_info("/native")
    client.rename("/native/before", "/native/after")
    assert [status.path for status in client.list_status("/native")] == ["/native/after"]
    group.start_namenode(leader)


def append_across_a_kill(table: str, settings: dict[str, str], leader_pid: int, scratch: Path) -> int:
    options = [*SHORT_LIVED, *(f"-Dspark.hadoop.{key}={value}" for key, value in settings.items())]
    with spark_session(scratch, " ".join(options)) as spark:
        spark.range(1000).write.parquet(table)
        os.kill(leader_pid, signal.SIGKILL)
        spark.range(1000, 3000).write.mode("append").parquet(table)
        return spark.read.parquet(table).distinct().count()


def test_spark_goes_on_under_the_next_leader(group: DfsGroup, tmp_path: Path) -> None:
    _, leader = group.standing()
    arguments = (f"{group.url}/table", settings_of(group), group.namenodes[leader].process.pid, tmp_path)
    # PySpark hangs in a process that has used hdfs-native.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as driver:
        assert driver.submit(append_across_a_kill, *arguments).result() == 3000
