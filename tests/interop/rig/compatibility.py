"""Holds an outside suite's results against the features that docs/compatibility.md lists as missing."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from rig.cache import ROOT


@dataclass(frozen=True)
class Outcome:
    """How one case of an outside suite ended."""

    case: str
    status: Literal["passed", "failed", "skipped"]
    detail: str = ""


def outcomes_of(json_lines: bytes) -> list[Outcome]:
    """The outcomes that one of our Java programs printed."""
    return [Outcome(**json.loads(line)) for line in json_lines.splitlines()]


def missing_features() -> set[str]:
    """The first column of the table under "Missing features", in lower case."""
    page = (ROOT / "docs/compatibility.md").read_text()
    section = page.split("\n## Missing features\n")[1].split("\n## ")[0]
    rows = [line for line in section.splitlines() if line.startswith("|")][2:]
    return {row.split("|")[1].strip().lower() for row in rows}


class Tally:
    """Counts the cases of outside suites, for the lines that end a run."""

    def __init__(self, record: Callable[[str, dict[str, int]], None]) -> None:
        self.record = record

    def judge(self, suite: str, outcomes: Iterable[Outcome], excuses: Mapping[str, str] | None = None) -> None:
        """Fails unless there are cases, and each passed or is excused.

        `excuses` maps a regular expression over case names to the missing feature that those cases need.
        """
        excuses = excuses or {}
        unlisted = {feature for feature in excuses.values() if feature.lower() not in missing_features()}
        assert not unlisted, f"docs/compatibility.md does not list as missing: {sorted(unlisted)}"
        counts: Counter[str] = Counter()
        failures = []
        for outcome in outcomes:
            feature = next((feature for cases, feature in excuses.items() if re.search(cases, outcome.case)), None)
            if outcome.status == "passed":
                counts["passed"] += 1
            elif feature:
                counts[f"need {feature}"] += 1
            else:
                counts["failed"] += 1
                failures.append(f"{outcome.case} {outcome.status}: {outcome.detail}")
        self.record(suite, dict(counts))
        assert counts, f"{suite} ran no case"
        assert not failures, "\n".join([f"{len(failures)} of {counts.total()} cases of {suite}:", *failures])


def summary(recorded: Iterable[tuple[str, Mapping[str, int]]]) -> list[str]:
    """A line for each suite, from what tallies recorded."""
    suites: dict[str, Counter[str]] = defaultdict(Counter)
    for suite, counts in recorded:
        suites[suite].update(counts)
    return [
        f"{suite}: " + ", ".join(f"{count} {what}" for what, count in counts.most_common())
        for suite, counts in sorted(suites.items())
    ]
