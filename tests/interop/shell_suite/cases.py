"""Runs the XML files in which Hadoop keeps its shell tests: commands, checks of the last one's output, clean-up."""

import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from xml.etree import ElementTree

from rig.compatibility import Outcome
from rig.shells import Shell

# Slips in the files that would send a command to another host, or write outside the test's folder.
SLIPS = {"NAMNEODE": "NAMENODE", "hdfs://file1": "hdfs:///file1", "/tmp/file1": "CLITEST_DATA/file1"}


# Each takes the expected text and the output.
COMPARATORS: dict[str, Callable[[str, str], bool]] = {
    "ExactComparator": lambda expected, output: expected == output,
    "ExactLineComparator": lambda expected, output: expected in output.splitlines(),
    "SubstringComparator": lambda expected, output: expected in output,
    "TokenComparator": lambda expected, output: all(token in output for token in re.split(r"[,\r\n]", expected)),
    "RegexpComparator": lambda expected, output: any(re.fullmatch(expected, line) for line in output.splitlines()),
    "RegexpAcrossOutputComparator": lambda expected, output: bool(re.search(expected, output)),
}


def run_cases(file: Path, shell: Shell, names: Mapping[str, str]) -> Iterator[Outcome]:
    """`names` fills in the placeholders. A case's name ends with the `dfsadmin` commands that it uses."""

    def expand(text: str | None) -> str:
        text = text or ""
        for placeholder, value in {**SLIPS, "#LF#": "\n", **names}.items():
            text = text.replace(placeholder, value)
        return text

    def execute(command: ElementTree.Element) -> str:
        words = ["".join(word) for word in re.findall(r"'([^']*)'|\"([^\"]*)\"|(\S+)", expand(command.text))]
        answer = shell(["dfs" if command.tag == "command" else "dfsadmin", *words])
        return (answer.stdout + answer.stderr).decode(errors="replace")

    for number, case in enumerate(ElementTree.parse(file).iterfind("tests/test"), 1):
        output = [execute(command) for command in case.iterfind("test-commands/*")][-1]
        for command in case.iterfind("cleanup-commands/*"):
            execute(command)
        checks = [
            (check.findtext("type", ""), expand(check.findtext("expected-output"))) for check in case.iter("comparator")
        ]
        unmet = [expected for kind, expected in checks if not COMPARATORS[kind](expected, output)]
        admin = {(command.text or "").split()[2] for command in case.iterfind("test-commands/dfs-admin-command")}
        name = f"{number} {case.findtext('description', '').strip()}" + "".join(f" [{it}]" for it in sorted(admin))
        yield Outcome(name, "failed", f"wanted {unmet[0]!r} in {output[:300]!r}") if unmet else Outcome(name, "passed")
