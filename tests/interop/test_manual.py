"""Runs the manual's examples as they are written, a page at a time, in an empty directory and a network of its own."""

import os
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from rig.cache import EXAMPLES, ROOT
from rig.java import jar_of, java
from rig.manual import examples, listings
from rig.process import run


@dataclass
class Page:
    """What a page takes for granted, and the parts of its examples that stand in for something else here."""

    given: str = ""
    replaced: dict[str, str] = field(default_factory=dict)


CLUSTER = "dfs cluster --dir data &\n"
BOOKS = "mkdir books; echo 'to be or not to be' > books/hamlet.txt\n"
LOCAL_DISKS = {" /srv/dfs": " srv/dfs", " /disk1/": " disk1/"}
PAGES = {
    "README.md": Page(f"cp -r {ROOT}/docs ."),
    "docs/first-steps.md": Page(),
    "docs/rest.md": Page(CLUSTER),
    "docs/monitoring.md": Page(CLUSTER),
    "docs/moving-from-hdfs.md": Page(f"""{CLUSTER}dfs cluster --dir old --listen 127.0.0.1:8021 &
        OLD=hdfs://127.0.0.1:8021; dfs mkdir $OLD/data; seq 1000 | dfs put - $OLD/data/events.log"""),
    "docs/high-availability.md": Page(),
    "docs/shell.md": Page(f"{CLUSTER}mkdir archive; seq 9 > archive/a; seq 9 | gzip > access.log.gz"),
    "docs/webhdfs.md": Page(f"{CLUSTER}seq 100 > notes.txt; seq 9 > more.txt"),
    "docs/jobs.md": Page(
        f"""{CLUSTER}{BOOKS}dfs cluster --dir old --listen old-cluster:8020 &
        dfs put books /books; dfs put books hdfs://old-cluster:8020/data; cp books/hamlet.txt input.txt
        echo 'import sys; sys.stdout.writelines(sys.stdin)' | tee map.py > reduce.py
        ln -s {EXAMPLES}/wordcount my-job; cp {ROOT}/tests/interop/own_job/ranking.py my_job.py""",
        {"teragen 10m": "teragen 10k"},
    ),
    "docs/writing-jobs.md": Page(
        f"{CLUSTER}{BOOKS}dfs put books /books", {"cargo run --release --": f"{EXAMPLES}/wordcount"}
    ),
    "docs/operations.md": Page(
        "",
        LOCAL_DISKS
        | {" /disk2/": " disk2/"}
        | {line: f"stop\n{line}" for line in ("dfs namenode --dir srv/dfs/namenode", "dfs admin restore")},
    ),
    "docs/security.md": Page(
        f"{BOOKS}ln -s srv/dfs/secret secret",
        LOCAL_DISKS
        | {"openssl req": "stop\nopenssl req", "dfs token create": ">printed dfs token create"}
        | {"$TOKEN": "$(<printed)"},
    ),
    "docs/compatibility.md": Page(
        f"{CLUSTER}{BOOKS}dfs put books /in",
        {"hadoop jar hadoop-mapreduce-examples.jar": "$APACHE_EXAMPLES", "tests/interop/": ": "},
    ),
}
END = "--- the end of an example ---\n"
ALONE = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
# The manual's other machines are further addresses of this one. Only loopback's count as local.
PRELUDE = """
ip link set lo up; ip address add 10.0.0.1 dev lo
printf '127.0.0.1 localhost %s\\n127.0.0.2 old-cluster\\n10.0.0.1 nn.example\\n' "$HOSTNAME" > hosts
mount --bind hosts /etc/hosts
serve() { read -r < <(exec "$@"); servers+=($!); }
stop() { for pid in "${servers[@]}"; do kill "$pid"; tail --pid "$pid" -s 0.02 -f /dev/null; done; servers=(); }
"""


def as_a_reader_would(script: str, folder: Path, links: Path, **env: str) -> str:
    """Runs it, and waits for each server's `ready` line. Has the binary already, so builds nothing."""
    script = re.sub(
        r"^(dfs (?:cluster|namenode|datanode) (?:.*\\\n)?.*?)( &)?( +#.*)?$", r"serve \1", script, flags=re.M
    )
    script = PRELUDE + re.sub(r"^cargo .*$", "", script, flags=re.M)
    env |= {"PATH": f"{links}:{os.environ['PATH']}", "HOME": str(folder), "no_proxy": "*"}
    return run([*ALONE, "bash", "-euxc", script], cwd=folder, env=env).stdout.decode()


@pytest.mark.parametrize("name", PAGES)
def test_the_examples_run_and_print_what_the_page_says(name: str, tmp_path: Path, links: Path) -> None:
    page, shown = PAGES[name], examples(name)
    script = "".join(f"printf -- '{END}'\n{example.commands}" for example in shown)
    for written, meant in page.replaced.items():
        assert written in script
        script = script.replace(written, meant)
    if "$APACHE_EXAMPLES" in script:
        apache = java("org.apache.hadoop.util.RunJar", jar_of("hadoop-mapreduce-examples"))
        script = script.replace("$APACHE_EXAMPLES", shlex.join(map(str, apache)))
        script = script.replace(" -D fs.defaultFS", f" -D hadoop.tmp.dir={tmp_path} -D fs.defaultFS")

    printed = as_a_reader_would(f"{page.given}\n{script}", tmp_path, links).split(END)[1:]

    assert shown
    for example, output in zip(shown, printed, strict=True):
        assert output.endswith(example.output), example.commands


def test_the_python_clients_list_files_as_shown(tmp_path: Path, links: Path) -> None:
    [listing] = (listing for listing in listings("docs/compatibility.md", "python") if "fsspec" in listing)
    program = "import fsspec, hdfs, hdfs_native\n" + re.sub(r"^(.+)$", r"print(*\1)", listing, flags=re.M)
    printed = as_a_reader_would(f'{CLUSTER}dfs mkdir /seen; python -c "$PROGRAM"', tmp_path, links, PROGRAM=program)
    assert ["seen" in line for line in printed.splitlines()] == [True] * 3


def test_the_job_in_the_manual_is_the_one_that_is_compiled() -> None:
    [listing] = listings("docs/writing-jobs.md", "rust")
    assert (ROOT / "mrengine/examples/wordcount.rs").read_text().endswith(listing)


def test_every_page_with_commands_is_run() -> None:
    pages = {f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md")}
    # The first is `test_compose.py`'s, and the second runs the benchmarks.
    assert {page for page in pages - set(PAGES) if examples(page)} == {"docs/deploying.md", "docs/performance.md"}


def test_links_between_pages_lead_somewhere() -> None:
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page} links to {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
                assert anchor in anchors, f"{page} links to {file}#{anchor}"
