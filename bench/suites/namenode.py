"""A namenode's memory for each file, beside HDFS's, and its restart."""

from collections.abc import Iterator

from bench.context import Bench
from bench.measure import MIB, resident_memory
from bench.report import Table, duration, figure
from bench.scores import Score
from rig.cache import ROOT
from rig.java import java
from rig.process import Server

# The collector that keeps the least beyond the live heap, and a young generation that does not grow.
LEAN_JVM = ("-XX:+UseSerialGC", "-Xmn64m", "-Xms96m", "-Xmx4g")


def growth_on_hdfs(bench: Bench, first: int, last: int) -> list[float]:
    """What each file from `first` to `last` adds to the resident size, and to the live heap."""
    folder = bench.folder()
    flags = [*LEAN_JVM, f"-Dhadoop.log.dir={folder}"]
    server = Server(java("FilledNamenode", folder, sources=[ROOT / "bench/java/namenode"], flags=flags), folder / "log")

    def at(files: int) -> tuple[int, int]:
        heap = int(server.ask(str(files)))
        return resident_memory(server.process.pid), heap

    try:
        return [(after - before) / (last - first) for before, after in zip(at(first), at(last), strict=True)]
    finally:
        server.kill()


def tables(bench: Bench) -> Iterator[Table | Score]:
    readings, restart = bench.namespace_growth.readings, bench.namespace_growth.restart
    rows = [
        [
            f"{reading.files:,}",
            duration(reading.seconds_to_fill),
            figure(reading.resident / MIB),
            *(figure(total and total / reading.files) for total in (reading.resident, reading.tree, reading.disk)),
        ]
        for reading in readings
    ]
    files = readings[-1].files
    caption = (
        f"**dfs's namenode.** After `kill -9` at {files:,} files, it serves in {duration(restart.serving)}, has heard"
        f" of every replica in {duration(restart.reported)}, and then holds {figure(restart.resident / MIB)} MiB."
    )
    header = ["files", "time to make them", "resident MiB", "resident B a file", "the tree's B a file", "disk B a file"]
    yield Table(caption, header, rows)

    resident, first, last = None, bench.scale.namespace // 10, bench.scale.namespace // 2
    if bench.peers:
        resident, heap = growth_on_hdfs(bench, first, last)
        caption = f"**HDFS's namenode:** what each file adds, from {first:,} files to {last:,}."
        yield Table(caption, ["measure", "B a file"], [["resident", figure(resident)], ["live heap", figure(heap)]])
    work = f"namenode's resident memory for each of {files:,} files"
    yield Score(work, f"HDFS, its growth up to {last:,}", "B", readings[-1].resident / files, resident, 2)
