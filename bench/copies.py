"""Times files on their way into a cluster and out again, by a shell or by curl."""

import getpass
import shutil
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench import inputs, outputs
from bench.context import Bench
from bench.measure import MIB, median_seconds, wait_until_idle
from rig.clusters import Cluster
from rig.java import java
from rig.process import run

SMALL = 4096
PARALLEL = "16"
DIRECTIONS = ("upload", "download")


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
    clear()
    return [up / files.amount, down / files.amount]


def large_file(bench: Bench, mib: int) -> Files:
    folder = bench.folder()
    inputs.write("noise", mib * MIB, folder / "noise")
    return Files(folder, mib)


def small_files(bench: Bench, count: int) -> Files:
    folder = bench.folder()
    with inputs.local("noise", count * SMALL).open("rb") as noise:
        for n in range(count):
            (folder / f"{n:05}").write_bytes(noise.read(SMALL))
    # HDFS sets aside a whole block for each new file for a while, and with large blocks soon calls its disk full.
    return Files(folder, count, MIB)
