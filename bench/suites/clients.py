"""Hadoop's Java client and our own library on dfs, beside Apache HDFS and SeaweedFS, in alternate rounds."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack

from bench.client_load import BY_THE_MIB, LABELS, ClientLoad, Costs, Round, Rounds, label_with_unit, medians, our_client
from bench.context import Bench
from bench.measure import wait_until_idle
from bench.report import ABSENT, Table, figure
from bench.scores import Score
from bench.seaweed import Seaweed
from rig.clusters import Cluster, Dfs

JAVA, OURS, HDFS, UNSYNCED, SEAWEED = "dfs, Java client", "dfs, our client", "HDFS", "HDFS, no sync", "SeaweedFS"
# SeaweedFS syncs only a first copy, so only with one copy do both sync the same data.
OURS_ONCE, SEAWEED_ONCE = "dfs, one copy", "SeaweedFS, one copy"
WRITES = ("write", "create")
JAVA_AIMS = {"write": 3, "create": 3, "open": 2, "mkdirs": 2, "rename": 2, "delete": 2, "read": 1, "stat": 1.5}
# HDFS hears of deletions at a heartbeat, which comes every 3 s.
DELETION_SECONDS = 4


def contenders(bench: Bench, stack: ExitStack) -> dict[str, Rounds]:
    """Each warm, and with rounds of its own size."""
    scale = bench.scale

    def compiled_client(cluster: Cluster, size: Round = scale.round) -> Rounds:
        return Rounds(stack.enter_context(ClientLoad(our_client(cluster), bench.folder())), cluster, size)

    found = {OURS: compiled_client(bench.dfs), JAVA: Rounds(bench.java, bench.dfs, scale.round, bench.dfs.url)}
    if bench.peers:
        with bench.surviving(SEAWEED):
            found[SEAWEED] = compiled_client(stack.enter_context(Seaweed(bench.folder())))
            writes = Round(large_mib=scale.round.large_mib, creates=scale.round.creates, passes=0)
            ours = stack.enter_context(Dfs(bench.folder(), {"dfs.replication": "1"}, datanodes=1))
            theirs = stack.enter_context(Seaweed(bench.folder(), copies=1))
            found |= {OURS_ONCE: compiled_client(ours, writes), SEAWEED_ONCE: compiled_client(theirs, writes)}
        hdfs = bench.warm_hdfs
        found[HDFS] = Rounds(bench.java, hdfs, scale.round, hdfs.url)
    for name, rounds in found.items():
        # The JVM needs warming unless it has just warmed HDFS.
        cold = name == JAVA and not bench.peers
        rounds.warm_up(scale.warm_up_seconds / 10 if cold else 0, scale.operation_seconds)
    return found


def unsynced_round(bench: Bench, rounds: Rounds) -> Costs:
    with bench.warm_hdfs.not_syncing():
        return rounds.run(Round(large_mib=rounds.size.large_mib, creates=rounds.size.creates, passes=0))


def measure(bench: Bench) -> dict[str, Costs]:
    results: dict[str, list[Costs]] = {}
    with ExitStack() as stack:
        everyone = contenders(bench, stack)
        for _ in range(bench.scale.runs):
            time.sleep(min(DELETION_SECONDS, bench.scale.warm_up_seconds))
            wait_until_idle(*(server for rounds in everyone.values() for server in rounds.cluster.servers))
            for name, rounds in everyone.items():
                os.sync()
                results.setdefault(name, []).append(rounds.run())
            if bench.peers:
                os.sync()
                results.setdefault(UNSYNCED, []).append(unsynced_round(bench, everyone[HDFS]))
            for rounds in everyone.values():
                rounds.clear()
    return {name: medians(each) for name, each in results.items()}


def scores(bench: Bench, costs: dict[str, Costs]) -> Iterator[Score]:
    def score(client: str, operation: str, peer: str, aim: float) -> Score:
        limits = {} if client == OURS_ONCE else {"write": bench.limits.write, "read": bench.limits.send}
        return Score(
            f"{'Java' if client == JAVA else 'our'} client: {LABELS[operation]}",
            peer,
            "MiB/s" if operation in BY_THE_MIB else "/s",
            costs[client][operation].wall,
            costs[peer][operation].wall if peer in costs else None,
            aim,
            copies=1 if client == OURS_ONCE else 3,
            limit=limits.get(operation),
        )

    for operation, aim in JAVA_AIMS.items():
        yield score(JAVA, operation, HDFS, aim)
        if operation in WRITES:
            yield score(JAVA, operation, UNSYNCED, 1)
        if operation in ("read", "stat"):
            theirs = costs[HDFS][operation].server if HDFS in costs else None
            work = f"Java client: {label_with_unit(operation)}, server CPU"
            yield Score(work, HDFS, "µs", costs[JAVA][operation].server, theirs, 2)
    for operation in LABELS:
        peers = {peer: costs[peer][operation].wall for peer in (HDFS, SEAWEED) if peer in costs}
        yield score(OURS, operation, min(peers, key=peers.__getitem__, default=HDFS), 2)
        if OURS_ONCE in costs and operation in WRITES:
            yield score(OURS_ONCE, operation, SEAWEED_ONCE, 2)


def tables(bench: Bench) -> Iterator[Table | Score]:
    costs = measure(bench)
    yield from scores(bench, costs)

    def cell(name: str, operation: str) -> str:
        cost = costs[name].get(operation)
        if not cost:
            return ABSENT
        return f"{figure(1 / cost.wall)} ({figure(cost.server * 1e6)} + {figure(cost.client * 1e6)})"

    names = [name for name in (OURS, JAVA, HDFS, UNSYNCED, SEAWEED) if name in costs]
    rows = [[label_with_unit(operation), *(cell(name, operation) for name in names)] for operation in LABELS]
    caption = "**Operations a second.** In brackets, microseconds of CPU for each: the servers' + the client's."
    yield Table(caption, ["operation", *names], rows)
