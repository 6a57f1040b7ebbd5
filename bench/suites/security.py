"""What a token and TLS cost: the same work as the OS user, with a token, and with a token over TLS."""

import os
import statistics
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack

from bench import inputs
from bench.client_load import ClientLoad, Rounds, label_with_unit, our_client
from bench.context import Bench
from bench.measure import MIB, seconds, wait_until_idle
from bench.report import Table, figure
from rig.cache import DFS_BIN
from rig.clusters import Cluster, Dfs
from rig.process import Argument, run

# Many short rounds in turn, since the differences sought are smaller than the machine's drift.
SHRINK = 4
ROUNDS_PER_RUN = 3
WORDCOUNT = "WordCount, MiB"
COMMAND = "`dfs ls`, from start to exit"


def ways_in(bench: Bench, stack: ExitStack) -> dict[str, tuple[Cluster, list[Argument]]]:
    """Each way's cluster, and what to put before a client's command."""
    keys = bench.folder()
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=dfs -out cert -keyout key"
    run(["openssl", *request.split()], cwd=keys)
    plain = stack.enter_context(Dfs(bench.folder()))
    secured = stack.enter_context(Dfs(bench.folder(), flags=["--tls-cert", keys / "cert", "--tls-key", keys / "key"]))

    def with_token(cluster: Cluster, *more: str) -> tuple[Cluster, list[Argument]]:
        # The superuser's, so that each way has the same permissions to check.
        owner = cluster.dfs("stat", "%u", "/").stdout.decode().strip()
        cluster.dfs("token", "create", owner, "--jobs", "--out", cluster.folder / "token")
        return cluster, ["env", f"HADOOP_TOKEN_FILE_LOCATION={cluster.folder / 'token'}", *more]

    return {
        "OS user": (plain, ["env"]),
        "token": with_token(plain),
        "token and TLS": with_token(secured, f"DFS_TLS_CA={keys / 'cert'}"),
    }


def tables(bench: Bench) -> Iterator[Table]:
    size = bench.scale.round.times(1 / SHRINK)
    text = inputs.local("text", bench.scale.text // 16)
    times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with ExitStack() as stack:
        ways = ways_in(bench, stack)
        rounds = {}
        for way, (cluster, prefix) in ways.items():
            load = stack.enter_context(ClientLoad([*prefix, *our_client(cluster)], bench.folder()))
            rounds[way] = Rounds(load, cluster, size)
            cluster.dfs("put", "-f", text, "/text")

        def timed(way: str, *args: str) -> float:
            cluster, prefix = ways[way]
            return seconds(lambda: run([*prefix, DFS_BIN, *args], env=cluster.env()))

        order = list(ways)
        for number in range(bench.scale.runs * ROUNDS_PER_RUN):
            order.append(order.pop(0))
            for index, way in enumerate(order):
                cluster = ways[way][0]
                os.sync()
                counted = timed(way, "job", "run", "wordcount", "/text", f"/counts-{number}-{index}")
                times[WORDCOUNT][way].append(counted * MIB / text.stat().st_size)
                times[COMMAND][way].extend(timed(way, "ls", "/text") for _ in range(5))
                for operation, cost in rounds[way].run().items():
                    times[label_with_unit(operation)][way].append(cost.wall)
                rounds[way].clear()
                wait_until_idle(cluster.servers[0])

    rows = []
    for operation, by_way in times.items():
        base, *others = (statistics.median(by_way[way]) for way in ways)
        rows.append([operation, figure(1 / base), *(f"{taken / base - 1:+.0%}" for taken in others)])
    caption = "**Tokens and TLS.** Our client's operations a second as the OS user, and the time that each proof adds."
    yield Table(caption, ["operation", *ways], rows)
