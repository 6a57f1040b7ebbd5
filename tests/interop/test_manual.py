"""Runs the manual's examples as they are written, a page at a time, in an empty directory and a network of its own."""

import os
import re
from pathlib import Path

import pytest

from rig.cache import ROOT
from rig.manual import examples
from rig.process import run

CLUSTER = "dfs cluster --dir data &\n"
# What each page takes for granted.
PAGES = {
    "README.md": f"cp -r {ROOT}/docs .",
    "docs/first-steps.md": "",
    "docs/rest.md": CLUSTER,
    "docs/monitoring.md": CLUSTER,
    "docs/moving-from-hdfs.md": f"""{CLUSTER}dfs cluster --dir old --listen 127.0.0.1:8021 &
        OLD=hdfs://127.0.0.1:8021; dfs mkdir $OLD/data; seq 1000 | dfs put - $OLD/data/events.log""",
    "docs/high-availability.md": "",
    "docs/shell.md": f"{CLUSTER}mkdir archive; seq 9 > archive/a; seq 9 | gzip > access.log.gz",
    "docs/webhdfs.md": f"{CLUSTER}seq 100 > notes.txt; seq 9 > more.txt",
}
END = "--- the end of an example ---\n"
ALONE = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]


def as_a_reader_would(script: str) -> str:
    """Waits for a server's `ready` line. Has the binary already, so builds nothing."""
    script = re.sub(r"^(dfs (?:cluster|namenode|datanode) .*?) &( +#.*)?$", r"read -r < <(\1)", script, flags=re.M)
    return re.sub(r"^cargo .*$", "", script, flags=re.M)


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run_and_print_what_the_page_says(page: str, tmp_path: Path, links: Path) -> None:
    shown = examples(page)
    steps = [f"ip link set lo up\n{PAGES[page]}\n", *(example.commands for example in shown)]
    script = as_a_reader_would(f"printf -- '{END}'\n".join(steps))
    env = {"PATH": f"{links}:{os.environ['PATH']}", "HOME": str(tmp_path)}

    printed = run([*ALONE, "bash", "-euxc", script], cwd=tmp_path, env=env).stdout.decode().split(END)[1:]

    assert shown
    for example, output in zip(shown, printed, strict=True):
        assert output.endswith(example.output), example.commands


def test_links_between_pages_lead_somewhere() -> None:
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page} links to {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
                assert anchor in anchors, f"{page} links to {file}#{anchor}"
