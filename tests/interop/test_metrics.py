"""`/metrics` and `/healthz` on real nodes, judged by Prometheus's own tool."""

import re
from collections.abc import Iterator
from pathlib import Path

import pytest
import requests

from rig.cache import ROOT
from rig.clusters import DfsNodes
from rig.process import eventually, run
from rig.tools import promtool

ALERTS = ROOT / "deploy/alerts.yml"


@pytest.fixture
def nodes(tmp_path: Path) -> Iterator[DfsNodes]:
    with DfsNodes(tmp_path, {"dfs.namenode.dead-after": "5s"}, datanodes=2) as started:
        yield started


def scrape(address: str) -> dict[str, float]:
    text = requests.get(f"http://{address}/metrics").text
    return {name: float(value) for name, value in re.findall(r"^(dfs_\S+) (\S+)$", text, re.M)}


def test_metrics_pass_promtool_and_follow_what_happens(nodes: DfsNodes) -> None:
    data = b"some words\n" * 1000
    nodes.dfs("put", "-D", "dfs.replication=2", "-", "/in", stdin=data)
    nodes.dfs("job", "run", "wordcount", "-D", "dfs.replication=2", "/in", "/out")
    nodes.dfs("setrep", "1", "/in", user="guest", check=False)
    addresses = [nodes.address, *nodes.datanodes]
    for address in addresses:
        run([promtool(), "check", "metrics"], stdin=requests.get(f"http://{address}/metrics").content)

    namenode, *datanodes = map(scrape, addresses)
    assert namenode['dfs_jobs_finished_total{state="succeeded"}'] == 1
    assert namenode['dfs_rpc_duration_seconds_count{op="complete",outcome="ok"}'] >= 2
    assert namenode['dfs_rpc_duration_seconds_count{op="setReplication",outcome="error"}'] >= 1
    assert namenode['dfs_http_duration_seconds_count{op="api",outcome="ok"}'] >= 1
    assert all(len(data) <= node["dfs_datanode_written_bytes_total"] < 3 * len(data) for node in datanodes)
    assert sum(node["dfs_datanode_read_bytes_total"] for node in datanodes) >= len(data)

    run([promtool(), "check", "rules", ALERTS])
    served = {name.split("{")[0] for node in [namenode, *datanodes] for name in node}
    assert set(re.findall(r"dfs_\w+", ALERTS.read_text())) <= served

    for datanode in nodes.datanodes.values():
        datanode.kill()
    eventually(lambda: scrape(nodes.address)['dfs_datanodes{state="dead"}'] == 2)
    eventually(lambda: scrape(nodes.address)['dfs_blocks{state="missing"}'] >= 2)


def test_a_datanode_is_healthy_only_while_it_has_a_namenode(nodes: DfsNodes) -> None:
    def health(address: str) -> int:
        return requests.get(f"http://{address}/healthz").status_code

    datanode = next(iter(nodes.datanodes))
    assert (health(nodes.address), health(datanode)) == (200, 200)
    nodes.servers[0].kill()
    eventually(lambda: health(datanode) == 503)
