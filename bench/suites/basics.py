"""What a new user meets first: WordCount, a sort, a large file, start-up, and memory."""

import statistics
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bench import engines, machine, outputs
from bench.context import Bench
from bench.engines import Engine, Trial
from bench.measure import MIB, largest_child, median_seconds, peak_memory, seconds, wait_until_idle
from bench.report import ABSENT, Table, duration, figure, rate, size, speedup, within
from bench.workloads import SORT_LINES, WORDCOUNT
from rig.cache import DFS_BIN
from rig.clusters import Cluster, Dfs, Hdfs
from rig.process import environment, run


def tables(bench: Bench) -> Iterator[Table]:
    with Dfs(bench.folder()) as cluster:
        server = cluster.servers[0].process.pid
        memory = [["`dfs cluster`, just started", figure(peak_memory(server) / MIB)]]
        with bench.surviving("large file"):
            yield large_file(bench, cluster)
            memory.append(
                [f"after `put` and `cat` of {size(bench.scale.large_file)}", figure(peak_memory(server) / MIB)]
            )
        with bench.surviving("short commands"):
            yield short_commands(bench, cluster)
        with bench.surviving("wordcount"):
            yield wordcount(bench, cluster)
        with bench.surviving("sort"):
            yield sort(bench, cluster)
        for workload, length in ((WORDCOUNT, bench.scale.text), (SORT_LINES, bench.scale.lines)):
            with bench.surviving(f"memory of {workload.name}"):
                peak = largest_task(Trial(bench, cluster, workload, bench.input(workload.input, length)))
                memory.append([f"largest task of `{workload.name}` on {size(length)}", figure(peak / MIB)])
        memory.append(["`dfs cluster`, after all of these", figure(peak_memory(server) / MIB)])
        yield Table("**Memory.** Peak resident size, with default settings.", ["process", "MiB"], memory)


def largest_task(trial: Trial) -> int:
    command = trial.stored()
    return largest_child(trial.cluster.servers[0], lambda: run(command, env=trial.cluster.env()))


def race(trial: Trial, caption: str, peers: dict[str, Engine]) -> Table:
    """dfs aims at twice the speed of the fastest of `peers`."""
    ours: dict[str, Engine] = {"dfs, on the cluster": engines.dfs_cluster, "dfs, `--local`": engines.dfs_local}
    times = trial.compare({**ours, **(peers if trial.bench.peers else {})})
    best = min((times[name] for name in peers if name in times), default=None)
    rows = [[name, duration(t), speedup(t, best, aim=2) if name in ours else ABSENT] for name, t in times.items()]
    return Table(caption, ["engine", "time", "against the fastest peer"], rows)


def wordcount(bench: Bench, cluster: Cluster) -> Table:
    trial = Trial(bench, cluster, WORDCOUNT, bench.input("text", bench.scale.text))
    return race(trial, f"**WordCount** of {size(bench.scale.text)} of Zipf text.", {"DuckDB": engines.duck})


def sort(bench: Bench, cluster: Cluster) -> Table:
    stored_once = replace(SORT_LINES, command=(*SORT_LINES.command, "-D", "dfs.replication=1"))
    trial = Trial(bench, cluster, stored_once, bench.input("lines", bench.scale.lines))
    caption = f"**Sort** of {size(bench.scale.lines)} of 100-byte lines, with the output in one replica."
    return race(trial, caption, {"DuckDB": engines.duck, "GNU sort": engines.pipe})


def large_file(bench: Bench, cluster: Cluster) -> Table:
    source, runs = bench.input("noise", bench.scale.large_file), bench.scale.runs
    copies = [bench.folder() / "copy" for _ in range(3)]

    def clear() -> None:
        cluster.dfs("rm", "-f", "/large")
        for copy in copies:
            copy.unlink(missing_ok=True)
        wait_until_idle(cluster.servers[0])

    def cat(target: Path) -> None:
        with target.open("wb") as stdout:
            subprocess.run([DFS_BIN, "cat", "/large"], env=environment(cluster.env()), stdout=stdout, check=True)

    original = outputs.of_bytes([source])  # This also brings it into the page cache.
    write = median_seconds(lambda: machine.write_and_sync(source, copies), runs, clear)
    put = median_seconds(lambda: cluster.dfs("put", source, "/large"), runs, clear)
    send = median_seconds(lambda: machine.send_over_loopback(source), runs)
    read = median_seconds(lambda: cat(Path("/dev/null")), runs)
    cat(copies[0])
    outputs.require_agreement({"source": original, "cat": outputs.of_bytes(copies[:1])})
    clear()

    mib = bench.scale.large_file / MIB
    return Table(
        f"**A file of {size(bench.scale.large_file)}**, in MiB/s.",
        ["command", "dfs", "the machine alone", "ratio"],
        [
            ["`put`, against writing and syncing three copies", rate(mib, put), rate(mib, write), speedup(put, write)],
            ["`cat`, against `sendfile` over loopback", rate(mib, read), rate(mib, send), speedup(read, send)],
        ],
    )


def start_up(bench: Bench, kind: type[Dfs | Hdfs]) -> float:
    started: list[Cluster] = []
    taken = seconds(lambda: started.append(kind(bench.folder())))
    started[0].stop()
    return taken


def short_commands(bench: Bench, cluster: Cluster) -> Table:
    runs = bench.scale.runs
    tiny = Trial(bench, cluster, WORDCOUNT, bench.input("text", 1024))
    job = tiny.compare({"dfs": engines.dfs_cluster, **({"Hadoop": engines.hadoop} if bench.peers else {})})
    ours = [
        statistics.median(start_up(bench, Dfs) for _ in range(runs)),
        median_seconds(lambda: cluster.dfs("ls", "/"), 7 * runs),
        job["dfs"],
    ]
    theirs: list[float | None] = [None] * 3
    if bench.peers:
        start_up(bench, Hdfs)  # The first start may have to compile it.
        theirs = [start_up(bench, Hdfs), median_seconds(lambda: cluster.hadoop_fs("-ls", "/"), runs), job["Hadoop"]]
    aims = {"a new cluster of three datanodes, until ready": 0.5, "`ls /`": 0.02, "WordCount of 1 KiB": 0.15}
    rows = [
        [name, within(a, aim), duration(aim), duration(b), speedup(a, b)]
        for (name, aim), a, b in zip(aims.items(), ours, theirs, strict=True)
    ]
    return Table(
        "**Short commands**, from the start of the process.", ["command", "dfs", "aim", "Hadoop", "ratio"], rows
    )
