"""How soon and how fast a dead node's blocks are copied, and how a namenode copes with many files."""

import json
import signal
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from bench import inputs
from bench.client_load import ClientLoad, our_client
from bench.context import Bench
from bench.large_namespace import seconds_to_restart
from bench.measure import MIB, peak_memory, seconds, wait_until_idle
from bench.report import Table, duration, figure, rate, size, within
from bench.suites.faults import wait_until
from rig.clusters import DfsNodes
from rig.process import run


def repair(bench: Bench) -> Table:
    source = inputs.local("noise", bench.scale.large_file)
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


def restart(cluster: DfsNodes, files: int) -> Table:
    rows: list[list[str]] = []
    for how, stop in (("`kill -9`", signal.SIGKILL), ("a clean stop", signal.SIGTERM)):
        taken = seconds_to_restart(cluster, stop, "/large/part-0000000")
        namenode = cluster.servers[0]
        wait_until_idle(namenode)
        rows.append([how, within(taken, 3), figure(peak_memory(namenode.process.pid) / MIB)])
    caption = f"**Restart** of a namenode with {files:,} files. The aim is 3 s."
    return Table(caption, ["after", "serves in", "peak resident MiB"], rows)


def large_directory(cluster: DfsNodes, files: int) -> Table:
    page = f"http://{cluster.address}/webhdfs/v1/large?op=LISTSTATUS_BATCH&startAfter=part-{files // 2:07}"
    works: dict[str, Callable[[], bool]] = {
        "a page from its middle, as the web pages ask": lambda: b"part-" in run(["curl", "-sSf", page]).stdout,
        "`ls`": lambda: cluster.dfs("ls", "/large").stdout.count(b"/part-") == files,
        "`count`": lambda: int(cluster.dfs("count", "/large").stdout.split()[1]) == files,
        "`rm -r`": lambda: b"Deleted" in cluster.dfs("rm", "-r", "/large").stdout,
    }

    def timed(work: Callable[[], bool]) -> float:
        start = time.perf_counter()
        if not work():
            raise RuntimeError("a wrong answer about the large directory")
        taken = time.perf_counter() - start
        time.sleep(1)  # A deleted directory is reclaimed after the answer.
        return taken

    rows = []
    with ThreadPoolExecutor(1) as pool:
        for name, work in works.items():
            taken, waits = pool.submit(timed, work), [0.0]
            while not taken.done():
                waits.append(seconds(lambda: cluster.dfs("touchz", "/other")))
            rows.append([name, duration(taken.result()), duration(max(waits))])
    return Table(f"**A directory of {files:,} files.**", ["work", "time", "slowest `touchz` meanwhile"], rows)


def tables(bench: Bench) -> Iterator[Table]:
    with bench.surviving("repair"):
        yield repair(bench)
    files = bench.scale.namespace
    with DfsNodes(bench.folder(), datanodes=1) as cluster:
        with ClientLoad(our_client(cluster), cluster.folder) as load:
            load.do("/large", "record", files)
        cluster.servers[1].kill()
        yield restart(cluster, files)
        yield large_directory(cluster, files)
