"""Work of other shapes than the usual ones, where tuning for those would show as a fall in the ratio."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bench import engines, inputs
from bench.client_load import CHANGES, ClientLoad, Costs, Round, Rounds, medians, our_client
from bench.context import Bench
from bench.engines import Engine, Trial
from bench.report import Table, duration, figure, size, speedup
from bench.workloads import SORT_LINES, WORDCOUNT
from rig.clusters import Cluster, Dfs

SORT_ONCE = SORT_LINES.stored_once()
# By the name that `--job` takes: what the input is like, and the job.
JOBS = {
    "usual-text": ("the usual text", WORDCOUNT),
    "long": ("words of 30 to 80 bytes with a shared start", replace(WORDCOUNT, input="long")),
    "chinese": ("Chinese text", replace(WORDCOUNT, input="chinese")),
    "distinct": ("all words distinct", replace(WORDCOUNT, input="distinct")),
    "hot": ("nine words in ten the same", replace(WORDCOUNT, input="hot")),
    "reducers": ("200 reducers", replace(WORDCOUNT, command=(*WORDCOUNT.command, "--reducers", "200"), ordered=False)),
    "small-files": ("{files:,} small files", WORDCOUNT),
    "usual-lines": ("the usual lines", SORT_ONCE),
    "sorted": ("sorted lines", replace(SORT_ONCE, input="sorted")),
}
# The same for calls: what they are like, the folder that they work in, and the load generator's arguments.
CALLS = {
    "usual-calls": ("3 levels, one connection", "", []),
    "deep": ("50 levels", "".join(f"/level-{n}" for n in range(47)), []),
    "connections": ("500 connections", "", ["500"]),
}
NAMES = [*JOBS, *CALLS]


def tables(bench: Bench) -> Iterator[Table]:
    if chosen := bench.chosen(JOBS):
        yield jobs(bench, chosen)
    if chosen := bench.chosen(CALLS):
        yield calls(bench, chosen)


def cut_up(text: Path, files: int, folder: Path) -> Path:
    lines = text.read_bytes().splitlines(keepends=True)
    for n in range(files):
        (folder / f"{n:06}").write_bytes(b"".join(lines[n * len(lines) // files : (n + 1) * len(lines) // files]))
    return folder


def jobs(bench: Bench, chosen: list[str]) -> Table:
    length, files = bench.scale.text // 4, 10 * bench.scale.small_files
    on: dict[str, Engine] = {"dfs": engines.dfs_cluster, "dfs `--local`": engines.dfs_local}
    on |= {"DuckDB": engines.duck} if bench.peers else {}
    rows = []
    for name in chosen:
        shape, workload = JOBS[name]
        with bench.surviving(name), Dfs(bench.folder()) as cluster:
            trial = Trial(bench, cluster, workload, inputs.local(workload.input, length))
            if name == "small-files":
                folder = cut_up(inputs.local("text", length), files, bench.folder())
                trial = Trial(bench, cluster, workload, folder, sparing=True)
            times = trial.compare(on)
            cells = [*map(duration, times.values()), speedup(times["dfs"], times.get("DuckDB"))]
            rows.append([f"{workload.name}: {shape.format(files=files)}", *cells])
    return Table(f"**Jobs** on {size(length)}.", ["input", *on, "ratio"], rows)


def calls(bench: Bench, chosen: list[str]) -> Table:
    operations = ("stat", *CHANGES)

    def measure(cluster: Cluster, root: str, arguments: list[str]) -> Costs:
        usual = bench.scale.round
        with ClientLoad([*our_client(cluster), *arguments], bench.folder()) as load:
            rounds = Rounds(load, cluster, Round(creates=16, stats=usual.stats, changes=usual.changes), root)
            rounds.warm_up(0, bench.scale.operation_seconds / 2)
            rounds.size = replace(rounds.size, creates=16)
            costs = medians([rounds.run() for _ in range(bench.scale.runs)])
            rounds.clear()
        return costs

    rows = []
    for name in chosen:
        shape, root, arguments = CALLS[name]
        with bench.surviving(name):
            ours = measure(bench.dfs, root, arguments)
            theirs = measure(bench.warm_hdfs, root, arguments) if bench.peers else {}
            cells = [
                f"{figure(1 / ours[call].wall)} ({speedup(ours[call].wall, theirs[call].wall if theirs else None)})"
                for call in operations
            ]
            rows.append([shape, *cells])
    caption = "**Calls to the namenode** a second. In brackets, the ratio to HDFS, with our client on both."
    return Table(caption, ["paths and callers", *operations], rows)
