"""The headline results: dfs against a peer and an aim. `results.json` keeps each suite's latest."""

import json
from dataclasses import asdict, dataclass

from bench.measure import MIB
from bench.report import ABSENT, Table, duration, figure, times
from rig.cache import ROOT

FILE = ROOT / "bench/results.json"
# What dfs is to reach of the machine's own speed, where the aim lies beyond that.
SHARE_OF_MACHINE = 0.7
SUITE_ORDER = ("basics", "jobs", "clients", "files", "namenode")


@dataclass(frozen=True)
class Score:
    """`ours`, `theirs` and `limit` are costs, so less is better: seconds (for one operation or MiB), or bytes."""

    work: str
    peer: str
    # "s", "/s", "MiB/s", "µs", "B" or "MiB": how a cost is shown.
    unit: str
    ours: float
    theirs: float | None
    # How many times less than `theirs` our cost should be. With `deadline`, the time to stay under instead.
    aim: float
    deadline: bool = False
    copies: int = 3
    # The cost of the same work with nothing but the machine in the way.
    limit: float | None = None

    def show(self, cost: float | None) -> str:
        if cost is None or self.unit == "s":
            return duration(cost)
        value = {"/s": 1 / cost, "MiB/s": 1 / cost, "µs": cost * 1e6, "B": cost, "MiB": cost / MIB}[self.unit]
        return figure(value, self.unit if self.unit == "/s" else f" {self.unit}")

    def verdict(self) -> tuple[float, float, str]:
        """The ratio, the ratio that would meet the aim, and the aim in words."""
        assert self.theirs is not None
        ratio = self.theirs / self.ours
        if self.deadline:
            return ratio, max(self.theirs / self.aim, 1), f"under {duration(self.aim)}"
        if self.limit and self.theirs / self.aim < self.limit:
            needed = max(SHARE_OF_MACHINE * self.theirs / self.limit, 1)
            return ratio, needed, f"{times(needed)}, not {self.aim:g}x: the machine's limit is {self.show(self.limit)}"
        return ratio, self.aim, f"{self.aim:g}x"

    def cells(self) -> list[str]:
        ratio_text = aim_text = ABSENT
        if self.theirs is not None:
            ratio, needed, aim_text = self.verdict()
            ratio_text = times(ratio)
            if ratio < needed:
                ratio_text = f"**{ratio_text}, {'a loss' if ratio < 1 else 'short'}**"
        return [self.work, self.peer, str(self.copies), *map(self.show, (self.ours, self.theirs)), ratio_text, aim_text]


def table(scores: list[Score]) -> Table:
    verdicts = [score.verdict() for score in scores if score.theirs is not None]
    met = sum(ratio >= needed for ratio, needed, _ in verdicts)
    losses = sum(ratio < 1 for ratio, _, _ in verdicts)
    caption = f"**Aims met: {met} of {len(verdicts)}. Losses to a peer: {losses}.**"
    header = ["work", "peer", "replication", "dfs", "the peer", "ratio", "aim"]
    return Table(caption, header, [score.cells() for score in scores])


def record(run: str, scores: list[Score]) -> list[Score]:
    """Replaces the scores of `run`, which is a suite and perhaps its options, and returns those of all runs."""
    saved = json.loads(FILE.read_text())
    measured = {(score.work, score.peer) for score in scores}
    saved = {name: [old for old in saved[name] if (old["work"], old["peer"]) not in measured] for name in saved}
    saved[run] = [asdict(score) for score in scores]
    runs = sorted(filter(saved.get, saved), key=lambda name: (SUITE_ORDER.index(name.split()[0]), name))
    # A line for each score keeps the file short and its diffs readable.
    rows = {name: ",\n".join(f"    {json.dumps(score, ensure_ascii=False)}" for score in saved[name]) for name in runs}
    FILE.write_text("{\n" + ",\n".join(f'  "{name}": [\n{rows[name]}\n  ]' for name in runs) + "\n}\n")
    return [Score(**score) for name in runs for score in saved[name]]
