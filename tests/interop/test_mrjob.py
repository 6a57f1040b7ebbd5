"""mrjob's `-r hadoop` runner, unchanged, with our binary as its `hadoop`."""

import os
import sys
from pathlib import Path

from rig.clusters import Cluster
from rig.process import Finished, run

JOB = Path(__file__).parent / "own_job/ranking.py"


def mrjob(cluster: Cluster, links: Path, folder: str, scratch: Path, text: str) -> Finished:
    options = ["-r", "hadoop", "--no-conf", "--hadoop-streaming-jar", "hadoop-streaming.jar"]
    places = ["--hadoop-tmp-dir", folder, "--local-tmp-dir", str(scratch), "--python-bin", sys.executable]
    env = {**cluster.env(), "PATH": f"{links}:{os.environ['PATH']}"}
    command = [sys.executable, JOB, *options, *places, "-D", "mapreduce.job.reduces=2"]
    return run(command, env=env, stdin=text.encode(), check=False)


def test_a_job_of_two_steps_gives_its_output_and_counters(
    cluster: Cluster, links: Path, folder: str, tmp_path: Path
) -> None:
    done = mrjob(cluster, links, folder, tmp_path, "to be or\nnot to be that\nto\n")

    said = done.stderr.decode()
    assert done.returncode == 0, said
    assert sorted(done.stdout.decode().splitlines()) == ['2\t["or", "be", "to"]', '3\t["not"]', '4\t["that"]']
    assert "\ttext\n\t\tlines=3\n" in said
    assert "Unexpected line" not in said
    assert cluster.dfs("ls", folder).stdout == b"", "mrjob has removed its files"


def test_a_failed_step_shows_the_traceback(cluster: Cluster, links: Path, folder: str, tmp_path: Path) -> None:
    done = mrjob(cluster, links, folder, tmp_path, "fine\npoison\n")

    assert done.returncode != 0
    assert "ValueError: a poisoned line" in done.stderr.decode()
    assert "Step 1 of 2 failed" in done.stderr.decode()
