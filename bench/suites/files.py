"""Copying files in and out, by each system's own shell and by curl over WebHDFS."""

import getpass
import shutil
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from bench import outputs
from bench.context import Bench
from bench.measure import MIB, median_seconds, wait_until_idle
from bench.report import Table, rate, size, speedup
from rig.clusters import Cluster
from rig.java import java
from rig.process import run

SMALL = 4096
PARALLEL = "16"


@dataclass(frozen=True)
class Copy:
    """The files in the local folder `source` go to the new folder `remote`, and come back to `target`."""

    cluster: Cluster
    source: Path
    remote: str
    target: Path
    block_size: int


# An upload and a download, ready to be timed.
UpAndDown = tuple[Callable[[], object], Callable[[], object]]
Tool = Callable[[Copy], UpAndDown]


def our_shell(copy: Copy) -> UpAndDown:
    dfs, blocks = copy.cluster.dfs, f"-Ddfs.blocksize={copy.block_size}"
    return lambda: dfs("put", blocks, copy.source, copy.remote), lambda: dfs("get", copy.remote, copy.target)


def hadoop_shell(copy: Copy) -> UpAndDown:
    shell = java(
        "org.apache.hadoop.fs.FsShell", "-fs", copy.cluster.url, f"-Ddfs.blocksize={copy.block_size}", flags=()
    )
    return (
        lambda: run([*shell, "-put", "-t", PARALLEL, copy.source, copy.remote]),
        lambda: run([*shell, "-get", "-t", PARALLEL, copy.remote, copy.target]),
    )


def curl(copy: Copy) -> UpAndDown:
    command = ["curl", "-sSfL", "--fail-early", "--noproxy", "*", "--create-dirs", "-Z", "--parallel-max", PARALLEL]
    command += ["--parallel-immediate", "--config", "-"]

    def transfers(op: str, option: str, local: Path) -> bytes:
        url = f"http://{copy.cluster.http_address}/webhdfs/v1{copy.remote}/{{}}?op={op}&user.name={getpass.getuser()}"
        names = [file.name for file in copy.source.iterdir()]
        return "".join(f'url = "{url.format(name)}"\n{option} = "{local / name}"\n' for name in names).encode()

    up, down = (
        transfers(f"CREATE&blocksize={copy.block_size}", "upload-file", copy.source),
        transfers("OPEN", "output", copy.target),
    )
    return lambda: run(command, stdin=up), lambda: run(command, stdin=down)


@dataclass(frozen=True)
class Files:
    """A local folder, and how much it holds in the unit of its rate."""

    folder: Path
    amount: int
    block_size: int = 128 * MIB


def round_trip(bench: Bench, cluster: Cluster, tool: Tool, files: Files, runs: int) -> list[float]:
    """Seconds for each unit, up and down. What comes back must be what went up."""
    copy = Copy(cluster, files.folder, f"/copy-{uuid.uuid4()}", bench.folder() / "target", files.block_size)
    upload, download = tool(copy)

    def clear() -> None:
        cluster.dfs("rm", "-r", "-f", copy.remote)
        wait_until_idle(cluster.servers[0])

    original = outputs.of_bytes(outputs.data_files(copy.source))
    up = median_seconds(upload, runs, clear)
    down = median_seconds(download, runs, lambda: shutil.rmtree(copy.target, ignore_errors=True))
    outputs.require_agreement({"source": original, "download": outputs.of_bytes(outputs.data_files(copy.target))})
    shutil.rmtree(copy.target)
    return [up / files.amount, down / files.amount]


def large_file(bench: Bench) -> Files:
    folder = bench.folder()
    (folder / "noise").hardlink_to(bench.input("noise", bench.scale.large_file))
    return Files(folder, bench.scale.large_file // MIB)


def small_files(bench: Bench, count: int) -> Files:
    folder = bench.folder()
    with bench.input("noise", bench.scale.large_file).open("rb") as noise:
        for n in range(count):
            (folder / f"{n:05}").write_bytes(noise.read(SMALL))
    # HDFS sets aside a whole block for each new file for a while, and with large blocks soon calls its disk full.
    return Files(folder, count, MIB)


def compare(bench: Bench, caption: str, files: Files, files_on_hdfs: Files, runs: int) -> Table:
    rows = []
    for how, our_tool, peer_tool in (("shell", our_shell, hadoop_shell), ("WebHDFS", curl, curl)):
        with bench.surviving(f"{how} on {files.amount}"):
            ours = round_trip(bench, bench.dfs, our_tool, files, runs)
            theirs = round_trip(bench, bench.warm_hdfs, peer_tool, files_on_hdfs, 1) if bench.peers else [None, None]
            for direction, a, b in zip(("upload", "download"), ours, theirs, strict=True):
                rows.append([f"{how}, {direction}", rate(1, a), rate(1, b), speedup(a, b)])
    return Table(caption, ["copy", "dfs", "HDFS", "ratio"], rows)


def tables(bench: Bench) -> Iterator[Table]:
    scale = bench.scale
    large = large_file(bench)
    yield compare(bench, f"**One file of {size(scale.large_file)}**, in MiB/s.", large, large, scale.runs)
    many, fewer = scale.small_files, scale.small_files_on_hdfs
    caption = f"**{many:,} files of 4 KiB** ({fewer:,} on HDFS), in files a second."
    yield compare(bench, caption, small_files(bench, many), small_files(bench, fewer), runs=1)
