"""The chart of each score's ratio against its aim."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from bench.report import times
from bench.scores import Score

# These stay distinct to the colour-blind.
COLOURS = {"meets its aim": "#0072b2", "short of its aim": "#e69f00", "a loss": "#a50f15"}
TICKS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500)


def draw(scores: list[Score], file: Path) -> None:
    """On a white ground of its own, so that it reads the same on a light page and a dark one."""
    ratios, aims, _ = zip(*(score.verdict() for score in scores), strict=True)
    met, short, loss = COLOURS.values()
    colours = [loss if ratio < 1 else short if ratio < aim else met for ratio, aim in zip(ratios, aims, strict=True)]
    rows = range(len(scores))
    # Text stays text, and ids stay the same from one run to the next.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "dfs", "font.size": 9}):
        figure = Figure(figsize=(9.5, 1.1 + 0.22 * len(scores)), layout="constrained", facecolor="white")
        axes = figure.subplots()
        axes.barh(rows, [ratio - 1 for ratio in ratios], left=1, height=0.62, color=colours)
        axes.plot(aims, rows, "k|", markersize=12, markeredgewidth=2)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set_xscale("log")
        axes.set_xticks(TICKS, [f"{tick:g}x" for tick in TICKS])
        axes.set_xlim(min(*ratios, *aims, 1) / 1.2, max(*ratios, *aims, 1) * 1.2)
        axes.set_yticks(rows, [f"{score.work} · {score.peer}" for score in scores])
        axes.set_ylim(len(scores) - 0.4, -0.6)
        axes.secondary_yaxis("right").set_yticks(rows, [times(ratio) for ratio in ratios])
        axes.minorticks_off()
        axes.tick_params(top=True, labeltop=True)
        axes.grid(axis="x", color="#dddddd")
        axes.set_axisbelow(True)
        axes.set_xlabel("dfs against the peer (further right is better)")
        aim = Line2D([], [], color="black", marker="|", linestyle="", markersize=12, markeredgewidth=2, label="aim")
        keys = [Patch(color=colour, label=label) for label, colour in COLOURS.items()]
        figure.legend(handles=[*keys, aim], loc="outside upper right", ncols=4, frameon=False)
        figure.savefig(file, metadata={"Date": None})
