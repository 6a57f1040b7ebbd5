"""The same random operations, by several users, on Apache HDFS and on dfs.

`DIFFERENTIAL_SEEDS=FIRST,COUNT` replays one seed or tries more.
"""

import os

import pytest

from rig.clusters import Cluster
from rig.compatibility import Tally, outcomes_of
from rig.java import SOURCES, java
from rig.process import run

STEPS = 200


@pytest.mark.parametrize(("scheme", "seeds"), [("hdfs", "0,16"), ("webhdfs", "1000,4")])
def test_results_and_errors_are_those_of_hdfs(
    cluster: Cluster, hdfs: Cluster, tally: Tally, scheme: str, seeds: str
) -> None:
    urls = [server.url if scheme == "hdfs" else f"webhdfs://{server.http_address}" for server in (hdfs, cluster)]
    first, count = os.environ.get("DIFFERENTIAL_SEEDS", seeds).split(",")
    command = java("Differential", *urls, first, count, str(STEPS), sources=[SOURCES / "differential"])
    outcomes = outcomes_of(run(command, timeout=60 + 30 * int(count)).stdout)
    tally.judge(f"differential, {scheme}:// (seeds of {STEPS} operations)", outcomes)
