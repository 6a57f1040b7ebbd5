"""Hadoop's own Java client, driving dfs and Apache HDFS in turn."""

import os
import statistics
from collections.abc import Callable, Iterator

from bench.client_load import Cost
from bench.context import Bench
from bench.measure import wait_until_idle
from bench.report import Table, figure, rate, speedup

LABELS = {
    "write": "large write, MiB",
    "read": "large read, MiB",
    "create": "create of 4 KiB",
    "open": "read of 4 KiB",
    "stat": "stat",
    "mkdirs": "mkdirs",
    "rename": "rename",
    "delete": "delete",
}


def tables(bench: Bench) -> Iterator[Table]:
    servers = {"dfs": bench.dfs, **({"HDFS": bench.warm_hdfs} if bench.peers else {})}
    # dfs needs no warming, but the client does unless it has just warmed HDFS.
    bench.load.warm_up(bench.dfs, 0 if bench.peers else bench.scale.warm_up_seconds / 10)
    rounds: dict[str, list[dict[str, Cost]]] = {"dfs": [], "HDFS": []}
    for _ in range(bench.scale.runs):
        for name, server in servers.items():
            os.sync()
            rounds[name].append(bench.load.round(server))
            wait_until_idle(server.servers[0])

    def median(server: str, operation: str, part: Callable[[Cost], float]) -> float | None:
        return statistics.median(part(costs[operation]) for costs in rounds[server]) if rounds[server] else None

    rows = []
    for operation, label in LABELS.items():
        ours, theirs = (median(server, operation, lambda cost: cost.wall) for server in rounds)
        cpu = [median(server, operation, lambda cost: cost.server * 1e6) for server in rounds]
        cpu.append(median("dfs", operation, lambda cost: cost.client * 1e6))
        rows.append([label, rate(1, ours), rate(1, theirs), speedup(ours, theirs), *map(figure, cpu)])
    yield Table(
        "Operations a second, and microseconds of CPU for each. The client's CPU is that on dfs.",
        ["operation", "dfs", "HDFS", "ratio", "CPU, dfs", "CPU, HDFS", "CPU, client"],
        rows,
    )
