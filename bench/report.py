"""Tables of results, and their place in docs/performance.md."""

import datetime
from dataclasses import dataclass

from bench import machine
from bench.measure import GIB, MIB
from rig.cache import ROOT

ABSENT = "-"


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


def speedup(ours: float | None, theirs: float | None, aim: float = 1) -> str:
    """From two times. Above 1, dfs is the faster. A loss, or a ratio below `aim`, is in bold and says so."""
    if not ours or not theirs:
        return ABSENT
    ratio = theirs / ours
    text = f"{ratio:.{0 if ratio >= 10 else 1 if ratio >= 1.95 else 2}f}x"
    if ratio >= aim:
        return text
    return f"**{text}, slower**" if aim == 1 else f"**{text}, {'slower; ' if ratio < 1 else ''}aim {aim:.2g}x**"


def size(length: int) -> str:
    name, unit = next((name, unit) for name, unit in (("GiB", GIB), ("MiB", MIB), ("KiB", 1024)) if length >= unit)
    return f"{length / unit:.3g} {name}"


def section(suite: str, tables: list[Table], failures: list[str]) -> str:
    origin = f"Measured by `bench/run {suite}` on {datetime.date.today()}, with {machine.describe()}.\n"
    failed = [f"**Failed in this run:** {', '.join(failures)}.\n"] if failures else []
    return "\n".join([*(table.markdown() for table in tables), *failed, origin])


def publish(suite: str, text: str) -> None:
    """Replaces what stands between the suite's two markers."""
    page = ROOT / "docs/performance.md"
    start, end = f"<!-- bench/run {suite} -->\n", "<!-- end -->"
    before, rest = page.read_text().split(start)
    page.write_text(f"{before}{start}{text}{rest[rest.index(end) :]}")
