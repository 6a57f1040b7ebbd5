"""Hadoop's Java client on dfs and on Apache HDFS, and our own client library on dfs, in alternate rounds."""

import os
import statistics
from collections.abc import Iterator
from dataclasses import astuple

from bench.client_load import ClientLoad, Cost, our_client
from bench.context import Bench
from bench.measure import wait_until_idle
from bench.report import ABSENT, Table, figure, rate, speedup

Costs = dict[str, Cost]

LABELS = {
    "write": "large write, MiB",
    "read": "large read, MiB",
    "ranges": "random read of 64 KiB",
    "create": "create of 4 KiB",
    "open": "read of 4 KiB",
    "stat": "stat",
    "mkdirs": "mkdirs",
    "rename": "rename",
    "delete": "delete",
}
# In these the Java client's own CPU is the limit, so dfs aims only to keep up.
BOUND_BY_JAVA = {"read", "ranges", "stat"}


def tables(bench: Bench) -> Iterator[Table]:
    with ClientLoad(our_client(bench.dfs), bench.folder(), bench.scale.round) as ours:
        pairs = {"java": (bench.load, bench.dfs), "ours": (ours, bench.dfs)}
        if bench.peers:
            pairs["hdfs"] = (bench.load, bench.warm_hdfs)
        # dfs needs no warming, but the JVM does unless it has just warmed HDFS.
        bench.load.warm_up(bench.dfs, 0 if bench.peers else bench.scale.warm_up_seconds / 10)
        rounds: dict[str, list[Costs]] = {name: [] for name in pairs}
        for _ in range(bench.scale.runs):
            for name, (client, cluster) in pairs.items():
                os.sync()
                rounds[name].append(client.round(cluster))
                wait_until_idle(cluster.servers[0])

    costs = {name: medians(each) for name, each in rounds.items()}
    on_hdfs = costs.get("hdfs", {})
    yield table("**Hadoop's Java client** on both.", costs["java"], on_hdfs, BOUND_BY_JAVA)
    yield table("**Our client library** on dfs, against the Java client on HDFS.", costs["ours"], on_hdfs, set())


def medians(rounds: list[Costs]) -> Costs:
    def median(operation: str) -> Cost:
        return Cost(*map(statistics.median, zip(*(astuple(costs[operation]) for costs in rounds), strict=True)))

    return {operation: median(operation) for operation in LABELS}


def table(caption: str, on_dfs: Costs, on_hdfs: Costs, bound_by_client: set[str]) -> Table:
    rows = []
    for operation, label in LABELS.items():
        ours, theirs = on_dfs[operation], on_hdfs.get(operation)
        their_wall = theirs.wall if theirs else None
        ratio = speedup(ours.wall, their_wall, aim=1 if operation in bound_by_client else 2)
        cpu = [figure(ours.server * 1e6), figure(theirs.server * 1e6) if theirs else ABSENT, figure(ours.client * 1e6)]
        rows.append([label, rate(1, ours.wall), rate(1, their_wall), ratio, *cpu])
    return Table(
        f"{caption} Operations a second, and microseconds of CPU for each.",
        ["operation", "dfs", "HDFS", "ratio", "CPU, dfs", "CPU, HDFS", "CPU, client of dfs"],
        rows,
    )
