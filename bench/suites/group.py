"""What a group of three namenodes costs, and how long a change of leader holds up a writer."""

import signal
import statistics
import uuid
from collections.abc import Iterator
from contextlib import ExitStack

from bench.client_load import CHANGES
from bench.context import Bench
from bench.report import Table, duration, rate, within
from rig.cache import EXAMPLES
from rig.clusters import DfsGroup, DfsNodes
from rig.process import Server

# Each way for a leader to end, with the seconds within which writes are to resume.
ENDINGS = {"`kill -9`": (signal.SIGKILL, 2.0), "clean stop": (signal.SIGTERM, 0.2)}


def perform(client: Server, folder: str, operation: str, count: int) -> float:
    return float(client.ask(f"/{folder} {operation} {count} {count}"))


def stall(group: DfsGroup, client: Server, ending: signal.Signals) -> float:
    """The longest of the changes that are made, one by one, until the leader has ended and another has taken one."""
    _, address = group.standing()
    leader = group.namenodes[address]
    leader.process.send_signal(ending)
    waits, ended = [], False
    while not ended:
        ended = leader.process.poll() is not None
        waits.append(perform(client, str(uuid.uuid4()), "mkdirs", 1))
    group.start_namenode(address)
    return max(waits)


def tables(bench: Bench) -> Iterator[Table]:
    size, runs = bench.scale.round, bench.scale.runs
    changes = size.changes // 2
    with ExitStack() as stack:
        single = stack.enter_context(DfsNodes(bench.folder()))
        group = stack.enter_context(DfsGroup(bench.folder()))
        clients = []
        for cluster, addresses in ((single, single.address), (group, ",".join(group.peers))):
            clients.append(
                Server([EXAMPLES / "bench-client-load", f"hdfs://{addresses}"], cluster.folder / "client.log")
            )
            stack.callback(clients[-1].kill)

        first_term, _ = group.standing()
        times: dict[str, tuple[list[float], list[float]]] = {operation: ([], []) for operation in CHANGES}
        for run in range(runs):
            for side, client in enumerate(clients):
                for operation in CHANGES:
                    times[operation][side].append(perform(client, f"run{run}", operation, changes))
        perform(clients[1], "load", "write", size.large_mib // 4)
        perform(clients[1], "load", "create", size.creates)
        elections = group.standing()[0] - first_term

        rows = []
        for operation, sides in times.items():
            alone, together = map(statistics.median, sides)
            share = f"{alone / together:.2f}" if 2 * alone >= together else f"**{alone / together:.2f}, short**"
            rows.append([operation, rate(changes, alone), rate(changes, together), share])
        caption = (
            "**Three namenodes against one**, all on this machine, in changes a second from 16 callers. "
            f"The aim is half. Elections during these runs and a large write: {elections}."
        )
        yield Table(caption, ["operation", "one", "three", "ratio"], rows)

        rows = []
        for name, (ending, aim) in ENDINGS.items():
            worst = max(stall(group, clients[1], ending) for _ in range(runs))
            rows.append([name, within(worst, aim), duration(aim)])
        yield Table("**A write's stall** when the leader ends.", ["ending", f"worst of {runs}", "aim"], rows)
