"""Copying files in and out, by each system's own shell and by curl over WebHDFS."""

import shutil
from collections.abc import Iterator

from bench.context import Bench
from bench.copies import DIRECTIONS, Files, Tool, curl, hadoop_shell, large_file, our_shell, round_trip, small_files
from bench.measure import MIB
from bench.report import Table, rate, size, speedup
from bench.scores import Score


def tables(bench: Bench) -> Iterator[Table | Score]:
    scale = bench.scale
    large = large_file(bench, scale.large_file // MIB)
    many, fewer = small_files(bench, scale.small_files), small_files(bench, scale.small_files_on_hdfs)

    def compare(our_tool: Tool, their_tool: Tool, files: Files) -> Iterator[tuple[str, float, float | None]]:
        ours = round_trip(bench, bench.dfs, our_tool, files, scale.runs if files is large else 1)
        on_hdfs = large if files is large else fewer
        theirs = round_trip(bench, bench.warm_hdfs, their_tool, on_hdfs, 1) if bench.peers else [None, None]
        return zip(DIRECTIONS, ours, theirs, strict=True)

    if bench.peers:
        # The load that warmed HDFS did not pass through its web servers.
        for files in (fewer, large_file(bench, large.amount // 4)):
            round_trip(bench, bench.warm_hdfs, curl, files, 1)
    rows = []
    for what, files, unit, limits in (
        (f"a file of {size(scale.large_file)}", large, "MiB/s", [bench.limits.write, bench.limits.send]),
        ("4 KiB files", many, "/s", [None, None]),
    ):
        with bench.surviving(f"WebHDFS on {what}"):
            for (direction, a, b), limit in zip(compare(curl, curl, files), limits, strict=True):
                yield Score(f"WebHDFS: {direction} of {what}", "HDFS", unit, a, b, 2, limit=limit)
        with bench.surviving(f"the shell on {what}"):
            for direction, a, b in compare(our_shell, hadoop_shell, large if files is large else fewer):
                rows.append([f"{direction} of {what}", rate(1, a), rate(1, b), speedup(a, b)])
    shutil.rmtree(large.folder)
    caption = f"**The shell**, in MiB or files a second. Each copies {fewer.amount:,} small files."
    yield Table(caption, ["copy", "dfs", "HDFS", "ratio"], rows)
