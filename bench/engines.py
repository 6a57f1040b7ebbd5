"""Runs a workload on one engine, timing it and leaving its output in a local folder."""

import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb
from pyspark.sql.functions import concat_ws

from bench import outputs
from bench.context import Bench
from bench.measure import median_seconds, wait_until_idle
from bench.workloads import Workload
from rig.cache import DFS_BIN, EXAMPLES, ROOT
from rig.clusters import Cluster, definitions
from rig.java import java, local_runner
from rig.process import run

CORES = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Trial:
    """A workload on one input: a local file or folder, or a number of rows to make."""

    bench: Bench
    cluster: Cluster
    workload: Workload
    input: Path | int

    def expand(self, command: Sequence[str], source: object, output: object, local: bool = False) -> list[str]:
        values = {"{dfs}": DFS_BIN, "{input}": source, "{output}": output, "{local}": "--local" if local else ""}
        words = (str(values.get(word, word)).replace("{examples}", str(EXAMPLES)) for word in command)
        return [word for word in words if word]

    def stored(self) -> list[str]:
        """Puts the input on the cluster, and returns the command that runs the job there, into `/job/output`."""
        self.cluster.dfs("rm", "-r", "-f", "/job")
        self.cluster.dfs("mkdir", "/job")
        if isinstance(self.input, int):
            return self.expand(self.workload.command, self.input, "/job/output")
        self.cluster.dfs("put", self.input, "/job/input")
        return self.expand(self.workload.command, "/job/input", "/job/output")

    def compare(self, engines: dict[str, "Engine"], keep: Path | None = None) -> dict[str, float]:
        """Each engine's seconds, provided that all outputs agree. `keep` gets the first one's output."""
        fingerprint = outputs.of_bytes if self.workload.ordered else outputs.of_lines
        times, fingerprints = {}, {}
        for name, engine in engines.items():
            output = self.bench.folder() / "output"
            if (taken := engine(self, output)) is not None:
                times[name] = taken
                fingerprints[name] = fingerprint(outputs.data_files(output))
                if keep and not keep.exists():
                    output.rename(keep)
            shutil.rmtree(output.parent)
        outputs.require_agreement(fingerprints)
        return times


# Returns None if it has no twin of the workload.
Engine = Callable[[Trial, Path], float | None]


def _locally(action: Callable[[], object], output: Path, runs: int, create: bool = False) -> float:
    def reset() -> None:
        shutil.rmtree(output, ignore_errors=True)
        if create:
            output.mkdir()

    return median_seconds(action, runs, reset)


def dfs_cluster(trial: Trial, output: Path) -> float:
    cluster, command = trial.cluster, trial.stored()

    def reset() -> None:
        cluster.dfs("rm", "-r", "-f", "/job/output")
        wait_until_idle(cluster.servers[0])

    taken = median_seconds(lambda: run(command, env=cluster.env()), trial.bench.scale.runs, reset)
    cluster.dfs("get", "/job/output", output)
    return taken


def dfs_local(trial: Trial, output: Path) -> float:
    command = trial.expand(trial.workload.command, trial.input, output, local=True)
    return _locally(lambda: run(command), output, trial.bench.scale.runs)


def hadoop(trial: Trial, output: Path) -> float | None:
    if not trial.workload.hadoop:
        return None
    scratch = output.parent
    size = trial.input.stat().st_size if isinstance(trial.input, Path) else 0
    settings = {
        **local_runner(scratch),
        "mapreduce.local.map.tasks.maximum": str(CORES),
        "mapreduce.local.reduce.tasks.maximum": str(CORES),
        # A map for each core, not one for each 32 MiB: fewer runs to merge.
        "mapreduce.input.fileinputformat.split.minsize": str(max(size // CORES + 1, 32 << 20)),
        "mapreduce.job.maps": str(CORES),
    }
    main, *args = trial.expand(trial.workload.hadoop, trial.input, output)
    sources = [ROOT / "bench/java/jobs"]
    command = java(main, *definitions(settings), *args, sources=sources, flags=["-Xmx2g"])
    return _locally(lambda: run(command, cwd=scratch), output, runs=1)


def spark(trial: Trial, output: Path) -> float | None:
    workload = trial.workload
    if not workload.spark:
        return None
    session = trial.bench.spark

    def query() -> None:
        if workload.columns:
            table = session.read.csv(str(trial.input), workload.columns, sep="\t")
        else:
            table = session.read.text(str(trial.input)).toDF("line")
        table.createOrReplaceTempView("input")
        result = session.sql(workload.spark)
        result.select(concat_ws("\t", *result.columns)).write.text(str(output))

    query()  # To warm it.
    return _locally(query, output, runs=1)


def duck(trial: Trial, output: Path) -> float | None:
    workload = trial.workload
    if not workload.duckdb:
        return None
    columns = dict(column.split() for column in (workload.columns or "line STRING").split(", "))
    plain = "delim '\t', quote '', header false"

    def query() -> None:
        with duckdb.connect() as database:
            options = f"columns = {columns}, delim = '\t', quote = '', header = false, auto_detect = false"
            database.execute(f"CREATE VIEW input AS FROM read_csv('{trial.input}', {options})")
            database.execute(f"COPY ({workload.duckdb}) TO '{output}/part' (format csv, {plain})")

    return _locally(query, output, trial.bench.scale.runs, create=True)


def pipe(trial: Trial, output: Path) -> float | None:
    if not trial.workload.pipe:
        return None
    command = ["bash", "-o", "pipefail", "-c", f'<"$0" {trial.workload.pipe} >"$1"', str(trial.input), f"{output}/part"]
    return _locally(lambda: run(command), output, trial.bench.scale.runs, create=True)
