"""Tables of results, and their place in docs/performance.md."""

import datetime
import re
from dataclasses import dataclass

from bench import machine
from bench.measure import GIB, MIB, Footprint
from rig.cache import ROOT

ABSENT = "-"
PAGE = ROOT / "docs/performance.md"
DECIMAL_UNITS = {"GB": 10**9, "MB": 10**6, "KB": 1000}
BINARY_UNITS = {"GiB": GIB, "MiB": MIB, "KiB": 1024}


@dataclass(frozen=True)
class Table:
    caption: str
    header: list[str]
    rows: list[list[str]]

    def markdown(self) -> str:
        lines = [self.header, ["---"] + ["--:"] * (len(self.header) - 1), *self.rows]
        return f"{self.caption}\n\n" + "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def figure(value: float | None, unit: str = "") -> str:
    """Three significant digits."""
    if value is None:
        return ABSENT
    rounded = float(f"{value:.3g}")
    return (f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:#.3g}") + unit


def duration(seconds: float | None) -> str:
    if seconds is not None and seconds < 1:
        return figure(seconds * 1000, " ms")
    return figure(seconds, " s")


def within(seconds: float, aim: float) -> str:
    """A time that is not under `aim` is in bold and says so."""
    return duration(seconds) if seconds < aim else f"**{duration(seconds)}, late**"


def rate(amount: float, seconds: float | None) -> str:
    return figure(amount / seconds if seconds else None)


def time_and_memory(footprint: Footprint | None) -> str:
    return f"{duration(footprint.seconds)}, {figure(footprint.peak_memory / MIB)} MiB" if footprint else "failed"


def times(ratio: float) -> str:
    return f"{ratio:.{0 if ratio >= 20 else 1 if ratio >= 5 else 2}f}x"


def speedup(ours: float | None, theirs: float | None) -> str:
    """From two times. Above 1, dfs is the faster. A loss is in bold and says so."""
    if not ours or not theirs:
        return ABSENT
    return times(theirs / ours) if theirs >= ours else f"**{times(theirs / ours)}, slower**"


def size(length: int) -> str:
    units = DECIMAL_UNITS if length % 1000 == 0 else BINARY_UNITS
    name = next(name for name, unit in units.items() if length >= unit)
    return f"{length / units[name]:.3g} {name}"


def parse_size(text: str) -> int:
    """`5GB` or `200MiB`, in bytes."""
    found = re.fullmatch(r"([1-9]\d*) ?([GM]i?B)", text)
    if not found:
        raise ValueError(text)
    return int(found[1]) * (DECIMAL_UNITS | BINARY_UNITS)[found[2]]


def section(suite: str, tables: list[Table], failures: list[str]) -> str:
    origin = f"Measured by `bench/run {suite}` on {datetime.date.today()}, with {machine.describe()}.\n"
    failed = [f"**Failed in this run:** {', '.join(failures)}.\n"] if failures else []
    return "\n".join([*(table.markdown() for table in tables), *failed, origin])


def publish(suite: str, text: str) -> None:
    """Replaces what stands between the suite's two markers."""
    start, end = f"<!-- bench/run {suite} -->\n", "<!-- end -->"
    before, rest = PAGE.read_text().split(start)
    PAGE.write_text(f"{before}{start}{text}{rest[rest.index(end) :]}")
