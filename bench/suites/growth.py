"""The suite "scale": whether dfs's time and memory grow in step with the work."""

import shutil
from collections.abc import Iterator

from bench import alone, copies
from bench.client_load import LABELS, ClientLoad, Rounds, label_with_unit, our_client
from bench.context import Bench
from bench.measure import MIB, peak_memory
from bench.report import Table, duration, figure, size, time_and_memory
from bench.workloads import BY_NAME
from rig.clusters import Dfs

FACTORS = {"a tenth": 0.1, "usual": 1, "ten times": 10}


def tables(bench: Bench) -> Iterator[Table]:
    yield jobs(bench)
    if not bench.only_jobs:
        columns = [storage(bench, factor) for factor in FACTORS.values()]
        rows = [[work, *(column[work] for column in columns)] for work in columns[0]]
        caption = "**Our client and WebHDFS**, each size on a new cluster: the amount, and its time."
        yield Table(caption, ["work", *FACTORS], rows)


def jobs(bench: Bench) -> Table:
    chosen = [BY_NAME[name] for name in bench.chosen(BY_NAME)]
    lengths = [bench.scale.job // 100, bench.scale.job // 10, bench.scale.job]
    columns = [dict(alone.footprints(bench, chosen, length)) for length in lengths]
    rows = [[job.name, *(time_and_memory(column.get(job.name)) for column in columns)] for job in chosen]
    return Table("**Jobs:** the time, and the largest task's peak memory.", ["job", *map(size, lengths)], rows)


def storage(bench: Bench, factor: float) -> dict[str, str]:
    amounts = bench.scale.round.times(factor)
    cells = {}

    def note(work: str, amount: int, seconds_each: float) -> None:
        cells[work] = f"{amount:,} in {duration(amount * seconds_each)}"

    with Dfs(bench.folder()) as cluster, ClientLoad(our_client(cluster), bench.folder()) as load:
        rounds = Rounds(load, cluster, amounts)
        costs = rounds.run()
        rounds.clear()
        for operation in LABELS:
            note(label_with_unit(operation), amounts.counts()[operation], costs[operation].wall)
        for what, make, amount in (
            ("large {}, MiB", copies.large_file, amounts.large_mib),
            ("4 KiB {}", copies.small_files, amounts.creates),
        ):
            files = make(bench, amount)
            times = copies.round_trip(bench, cluster, copies.curl, files, runs=1)
            shutil.rmtree(files.folder)
            for direction, taken in zip(copies.DIRECTIONS, times, strict=True):
                note(f"WebHDFS: {what.format(direction)}", amount, taken)
        for whose, server in (("cluster", cluster.servers[0]), ("client", load.client)):
            cells[f"the {whose}'s peak memory"] = figure(peak_memory(server.process.pid) / MIB, " MiB")
    return cells
