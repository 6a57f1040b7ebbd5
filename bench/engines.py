"""Runs a workload on one engine, timing it and leaving its output in a local folder."""

import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb
from pyspark.sql.functions import concat_ws

from bench import inputs, outputs
from bench.context import Bench
from bench.measure import MIB, median_seconds, wait_until_idle
from bench.workloads import Workload
from rig.cache import DFS_BIN, EXAMPLES, ROOT
from rig.clusters import Cluster, definitions
from rig.java import THROUGHPUT, java, local_runner
from rig.process import run

CORES = len(os.sched_getaffinity(0))
# Seconds that one job may take.
PATIENCE = 4 * 3600
SPARK_WARM_UP_BYTES = 100_000_000


def expand(command: Sequence[str], source: object, output: object, local: bool = False) -> list[str]:
    values = {"{dfs}": DFS_BIN, "{input}": source, "{output}": output, "{local}": "--local" if local else ""}
    words = (str(values.get(word, word)).replace("{examples}", str(EXAMPLES)) for word in command)
    return [word for word in words if word]


@dataclass(frozen=True)
class Trial:
    """A workload on one input: a local file or folder, or a number of rows to make."""

    bench: Bench
    cluster: Cluster
    workload: Workload
    input: Path | int
    # For an input that is slow to store and to work on: one replica of it, and one run.
    sparing: bool = False

    @property
    def file_size(self) -> int:
        """0 for a folder or a number of rows."""
        return self.input.stat().st_size if isinstance(self.input, Path) and self.input.is_file() else 0

    @property
    def is_tiny(self) -> bool:
        return 0 < self.file_size < MIB // 16

    @property
    def runs(self) -> int:
        return 1 if self.sparing else self.bench.scale.runs * (7 if self.is_tiny else 1)

    def compare(self, engines: dict[str, Engine], keep: Path | None = None) -> dict[str, float]:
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
    cluster, source = trial.cluster, str(trial.input)
    if isinstance(trial.input, Path):
        source = "/input"
        put = [DFS_BIN, "put", f"-Ddfs.replication={1 if trial.sparing else 3}", trial.input, source]
        run([str(word) for word in put], env=cluster.env(), timeout=PATIENCE)
    command = expand(trial.workload.command, source, "/output")

    def remove(*paths: str) -> None:
        cluster.dfs("rm", "-r", "-f", *paths)
        wait_until_idle(cluster.servers[0])

    try:
        taken = median_seconds(
            lambda: run(command, env=cluster.env(), timeout=PATIENCE), trial.runs, lambda: remove("/output")
        )
        cluster.dfs("get", "/output", output)
    finally:
        remove("/input", "/output")
    return taken


def dfs_local(trial: Trial, output: Path) -> float:
    command = expand(trial.workload.command, trial.input, output, local=True)
    return _locally(lambda: run(command, timeout=PATIENCE), output, trial.runs)


def hadoop(trial: Trial, output: Path) -> float | None:
    if not trial.workload.hadoop:
        return None
    scratch = output.parent
    settings = {
        **local_runner(scratch),
        "mapreduce.local.map.tasks.maximum": str(CORES),
        "mapreduce.local.reduce.tasks.maximum": str(CORES),
        # A map for each core, not one for each 32 MiB: fewer runs to merge.
        "mapreduce.input.fileinputformat.split.minsize": str(max(trial.file_size // CORES + 1, 32 << 20)),
        "mapreduce.job.maps": str(CORES),
        # The same budget as dfs's default.
        "mapreduce.task.io.sort.mb": "256",
    }
    if trial.workload.name == "terasort":
        # Its parts lie in order, so it can have a reducer for each core and still give the same bytes.
        settings["mapreduce.job.reduces"] = str(CORES)
        # They share one heap, of which each would otherwise take 70%.
        settings["mapreduce.reduce.shuffle.input.buffer.percent"] = str(0.5 / CORES)
    main, *args = expand(trial.workload.hadoop, trial.input, output)
    sources = [ROOT / "bench/java/jobs"]
    command = java(main, *definitions(settings), *args, sources=sources, flags=[*THROUGHPUT, "-Xmx2g"])
    return _locally(lambda: run(command, cwd=scratch, timeout=PATIENCE), output, runs=1)


def spark(trial: Trial, output: Path) -> float | None:
    workload = trial.workload
    if not workload.spark:
        return None
    session = trial.bench.spark

    def query(source: Path | int) -> None:
        if workload.columns:
            table = session.read.csv(str(source), workload.columns, sep="\t")
        else:
            table = session.read.text(str(source)).toDF("line")
        table.createOrReplaceTempView("input")
        result = session.sql(workload.spark)
        result.select(concat_ws("\t", *result.columns)).write.text(str(output))

    query(inputs.local(workload.input, SPARK_WARM_UP_BYTES) if trial.file_size > SPARK_WARM_UP_BYTES else trial.input)
    return _locally(lambda: query(trial.input), output, trial.runs if trial.is_tiny else 1)


def duck(trial: Trial, output: Path) -> float | None:
    workload = trial.workload
    if not workload.duckdb:
        return None
    columns = dict(column.split() for column in (workload.columns or "line STRING").split(", "))
    source = trial.input if trial.file_size else f"{trial.input}/*"
    plain = "delim '\t', quote '', header false"

    def query() -> None:
        with duckdb.connect(config={"temp_directory": str(output.parent / "spill")}) as database:
            options = f"columns = {columns}, delim = '\t', quote = '', header = false, auto_detect = false"
            database.execute(f"CREATE VIEW input AS FROM read_csv('{source}', {options})")
            database.execute(f"COPY ({workload.duckdb}) TO '{output}/part' (format csv, {plain})")

    return _locally(query, output, trial.runs, create=True)


def pipe(trial: Trial, output: Path) -> float | None:
    if not trial.workload.pipe:
        return None
    command = ["bash", "-o", "pipefail", "-c", f'<"$0" {trial.workload.pipe} >"$1"', str(trial.input), f"{output}/part"]
    return _locally(lambda: run(command, timeout=PATIENCE), output, trial.runs, create=True)
