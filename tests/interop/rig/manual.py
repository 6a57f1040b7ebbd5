"""Reads the examples of the manual."""

import re
from dataclasses import dataclass

from rig.cache import ROOT


@dataclass
class Example:
    """A block marked `sh`. If a block marked `text` comes straight after it, that is how its stdout ends."""

    commands: str
    output: str


def examples(page: str) -> list[Example]:
    found = re.findall(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```$)?", (ROOT / page).read_text(), re.S | re.M)
    return [Example(*blocks) for blocks in found]


def listings(page: str, language: str) -> list[str]:
    return re.findall(rf"^```{language}\n(.*?)^```$", (ROOT / page).read_text(), re.S | re.M)
