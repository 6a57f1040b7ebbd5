"""How soon and how fast a dead node's blocks are copied, and how soon a large namenode serves again."""

import json
import time
from collections.abc import Iterator

from bench.client_load import our_client
from bench.context import Bench
from bench.measure import MIB, peak_memory, seconds, wait_until_idle
from bench.report import Table, duration, figure, rate, size
from bench.suites.faults import wait_until
from rig.cache import DFS_BIN
from rig.clusters import DfsNodes
from rig.process import Server


def within(taken: float, aim: float) -> str:
    return duration(taken) if taken <= aim else f"**{duration(taken)}, late**"


def repair(bench: Bench) -> Table:
    source = bench.input("noise", bench.scale.large_file)
    with DfsNodes(bench.folder(), {"dfs.namenode.dead-after": "3s"}) as cluster:
        put = seconds(lambda: cluster.dfs("put", source, "/f"))
        put_once = seconds(lambda: cluster.dfs("put", "-D", "dfs.replication=1", source, "/once"))
        cluster.dfs("rm", "/once")
        blocks = json.loads(cluster.dfs("fsck", "/", "--json").stdout)["blocks"]
        cluster.add_datanode()
        spare = cluster.data / "datanode3/blocks"

        def is_dead() -> bool:
            nodes = json.loads(cluster.dfs("admin", "report", "--json").stdout)["datanodes"]
            return any(node["state"] == "dead" for node in nodes)

        next(iter(cluster.datanodes.values())).kill()
        wait_until("the node's death", is_dead)
        declared = time.perf_counter()
        delay = seconds(lambda: wait_until("a copy", lambda: any(spare.glob("*/blk_*"))))
        wait_until("all copies", lambda: sum(not file.suffix for file in spare.glob("*/blk_*")) == blocks)
        taken = time.perf_counter() - declared
    mib = bench.scale.large_file / MIB
    rows = [
        ["delay before repair starts (the aim is 1 s)", within(delay, 1)],
        ["repair, MiB/s (the aim is half of `put`)", rate(mib, taken)],
        ["`put` on the same nodes, MiB/s", rate(mib, put)],
        ["`put` with one replica, MiB/s", rate(mib, put_once)],
    ]
    return Table(f"**Repair** of {size(bench.scale.large_file)}, unthrottled.", ["", "dfs"], rows)


def restart(bench: Bench) -> Table:
    files = bench.scale.namespace
    with DfsNodes(bench.folder(), datanodes=1) as cluster:
        client = Server(our_client(cluster), cluster.folder / "client.log")
        try:
            client.ask(f"/ record {files} 0")
        finally:
            client.kill()
        namenode, datanode = cluster.servers
        datanode.kill()
        command = [str(DFS_BIN), "namenode", "--dir", str(cluster.data / "namenode"), "--listen", cluster.address]
        rows: list[list[str]] = []
        for how in ("`kill -9`", "a clean stop"):
            if rows:
                namenode.process.terminate()
                namenode.process.communicate()
            namenode.kill()
            start = time.perf_counter()
            namenode = Server(command, cluster.folder / "namenode.log")
            cluster.servers.append(namenode)
            cluster.dfs("stat", "/0000/part-0000000")
            taken = time.perf_counter() - start
            wait_until_idle(namenode)
            if int(cluster.dfs("count", "/").stdout.split()[1]) < files:
                raise RuntimeError("files were lost")
            rows.append([how, within(taken, 3), figure(peak_memory(namenode.process.pid) / MIB)])
    caption = f"**Restart** of a namenode with {files:,} files. The aim is 3 s."
    return Table(caption, ["after", "serves in", "peak resident MiB"], rows)


def tables(bench: Bench) -> Iterator[Table]:
    with bench.surviving("repair"):
        yield repair(bench)
    with bench.surviving("restart"):
        yield restart(bench)
