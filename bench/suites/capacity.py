"""What one namenode carries, worked out from its measured cost for each file, node and task."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from bench import inputs
from bench.context import Bench
from bench.large_namespace import large_namespace
from bench.measure import GIB, cpu_seconds, open_sockets, peak_memory, resident_memory, wait_until_idle
from bench.report import Table, figure
from rig.clusters import DfsNodes

# The cluster to plan for.
FILES = 1_000_000_000
NODES = 1_000
SLOTS = 8
TASK_SECONDS = 30
# What its namenode may use.
MEMORY_GIB = 256
DISK_GIB = 2_000
RESTART_MINUTES = 10
# Stated in docs/filesystem.md.
CONNECTIONS = 16_384

SPLIT = 4096


@dataclass(frozen=True)
class Need:
    """One resource: its measured cost, and how much of it the planned cluster needs and has."""

    what: str
    measured: str
    needed: float
    available: float
    unit: str

    @property
    def share(self) -> float:
        return self.needed / self.available

    def cells(self) -> list[str]:
        share = f"{self.share:.0%}" if self.share < 1 else f"**{self.share:,.0%}**"
        return [self.what, self.measured, figure(self.needed, self.unit), f"{self.available:,}{self.unit}", share]


def of_files(bench: Bench) -> Iterator[Need]:
    last, restart = bench.namespace_growth.readings[-1], bench.namespace_growth.restart
    memory, disk, seconds = (total / last.files for total in (last.resident, last.disk, restart.reported))
    yield Need("memory for files", f"{figure(memory)} B a file", memory * FILES / GIB, MEMORY_GIB, " GiB")
    yield Need("disk", f"{figure(disk)} B a file", disk * FILES / GIB, DISK_GIB, " GiB")
    yield Need("restart", f"{figure(seconds * 1e6)} µs a file", seconds * FILES / 60, RESTART_MINUTES, " min")


def of_nodes(bench: Bench) -> Iterator[Need]:
    nodes, files = bench.scale.datanodes, bench.scale.namespace // 50
    # Several heartbeats of every node.
    idle_seconds = 10 * bench.scale.operation_seconds
    with large_namespace(bench.folder()) as namespace:
        namenode = namespace.namenode
        empty = resident_memory(namenode.process.pid)
        namespace.load.do("/", "datanodes", nodes)
        before = cpu_seconds(namenode)
        time.sleep(idle_seconds)
        idle = (cpu_seconds(namenode) - before) / idle_seconds / nodes
        memory = (resident_memory(namenode.process.pid) - empty) / nodes
        before = cpu_seconds(namenode)
        namespace.load.do("/files", "record", files)
        create = (cpu_seconds(namenode) - before) / files
    yield Need("memory for nodes", f"{figure(memory / 1024)} KiB a node", memory * NODES / GIB, MEMORY_GIB, " GiB")
    yield Need("CPU for heartbeats", f"{figure(idle * 1e6)} µs a second for a node", idle * NODES, 1, " core")
    measured = f"{figure(create * 1e6)} µs a file, among {nodes:,} nodes"
    yield Need("CPU for ten new files a task", measured, 10 * create * NODES * SLOTS / TASK_SECONDS, 1, " core")


def of_tasks(bench: Bench) -> Iterator[Need]:
    tasks, nodes = bench.scale.small_files // 10, 3
    with DfsNodes(bench.folder(), datanodes=0) as cluster:
        namenode, pid = cluster.servers[0], cluster.servers[0].process.pid
        listening = open_sockets(pid)
        for _ in range(nodes):
            cluster.add_datanode()
        cluster.dfs("put", inputs.local("text", tasks * SPLIT), "/text")
        cluster.dfs("job", "run", "wordcount", "/text", "/first")
        wait_until_idle(namenode)
        sockets = (open_sockets(pid) - listening) / nodes
        cpu_before, memory_before = cpu_seconds(namenode), peak_memory(pid)
        split = f"mapreduce.input.fileinputformat.split.maxsize={SPLIT}"
        cluster.dfs("job", "run", "wordcount", "-D", split, "/text", "/second")
        cpu, memory = (cpu_seconds(namenode) - cpu_before) / tasks, (peak_memory(pid) - memory_before) / tasks
    running = NODES * SLOTS
    yield Need("CPU for tasks", f"{figure(cpu * 1e3)} ms a task", cpu * running / TASK_SECONDS, 1, " core")
    measured = f"{figure(memory / 1024)} KiB a task"
    yield Need("memory for a job of a million maps", measured, memory * 1e6 / GIB, MEMORY_GIB, " GiB")
    measured = f"{figure(sockets)} a node; one a running task is assumed"
    yield Need("connections", measured, sockets * NODES + running, CONNECTIONS, "")


def tables(bench: Bench) -> Iterator[Table]:
    needs = sorted([*of_files(bench), *of_nodes(bench), *of_tasks(bench)], key=lambda need: -need.share)
    first = needs[0]
    caption = (
        f"**{FILES:,} files and {NODES:,} nodes**, each running {SLOTS} tasks of {TASK_SECONDS} s at a time."
        f" As such a cluster grows, **{first.what}** breaks first: at {figure(FILES / first.share)} files"
        f" and {figure(NODES / first.share)} nodes."
    )
    yield Table(caption, ["resource", "measured", "needed", "allowed", "share"], [need.cells() for need in needs])
