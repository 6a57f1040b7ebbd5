"""How long a killed datanode holds up a writer."""

import base64
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

from bench.context import Bench
from bench.measure import MIB, seconds
from bench.report import Table, within
from rig.cache import DFS_BIN
from rig.clusters import DfsNodes
from rig.java import SOURCES, java
from rig.process import Server, environment

PIECE = bytes(MIB)
NO_SPARE_NODE = "dfs.client.block.write.replace-datanode-on-failure.best-effort=true"


def block_mib(bench: Bench) -> int:
    return min(128, bench.scale.large_file // MIB)


def wait_until(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.005)


def holding(cluster: DfsNodes, pattern: str) -> list[Server]:
    """The datanodes that have a replica with such a name."""
    nodes = enumerate(cluster.datanodes.values())
    return [server for n, server in nodes if any(cluster.data.glob(f"datanode{n}/blocks/*/{pattern}"))]


def our_stall(bench: Bench, cluster: DfsNodes, victim: int) -> float:
    mib = block_mib(bench)
    command = [str(DFS_BIN), "put", "-D", f"dfs.blocksize={mib}m", "-", "/f"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment(cluster.env())) as put:
        assert put.stdin is not None
        with closing(put.stdin) as stdin:
            for _ in range(mib * 3 // 4):
                stdin.write(PIECE)
            wait_until("a pipeline", lambda: len(holding(cluster, "*.open")) == 3)
            holding(cluster, "*.open")[victim].kill()
            waits = [seconds(partial(stdin.write, PIECE)) for _ in range(mib)]
        waits.append(seconds(put.wait))
    if put.returncode != 0 or cluster.dfs("cat", "/f").stdout != PIECE * (mib + mib * 3 // 4):
        raise RuntimeError("the write did not survive")
    return max(waits)


def java_stall(bench: Bench, cluster: DfsNodes, victim: int) -> float:
    jvm = Server(java("Streams", sources=[SOURCES / "streams"]), cluster.folder / "writer.log")

    def do(*words: str) -> str:
        verdict, _, answer = jvm.ask(" ".join(words)).partition(" ")
        if verdict != "ok":
            raise OSError(answer)
        return answer

    try:
        do("connect", cluster.url, NO_SPARE_NODE)
        do("create", "/f")
        for _ in range(block_mib(bench) * 3 // 4):
            do("write", base64.b64encode(PIECE[:-1]).decode())
        do("hflush")
        cluster.datanodes[do("pipeline").split()[victim]].kill()
        stall = seconds(lambda: (do("write", "AAAA"), do("hflush")))
        do("close")
        return stall
    finally:
        jvm.kill()


def tables(bench: Bench) -> Iterator[Table]:
    def worst(stall: Callable[[Bench, DfsNodes, int], float], datanodes: int) -> str:
        times = []
        for victim in range(bench.scale.runs):
            with DfsNodes(bench.folder(), datanodes=datanodes) as cluster:
                times.append(stall(bench, cluster, victim % 3))
        return within(max(times), 2)

    writers = {"`dfs put`": our_stall, "Hadoop's client": java_stall}
    rows = [[name, worst(stall, 3), worst(stall, 4)] for name, stall in writers.items()]
    yield Table("**A write's stall** when a node is killed. The aim is 2 s.", ["writer", "no spare", "a spare"], rows)
