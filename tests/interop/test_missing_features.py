"""What Hadoop's own tools are told when they ask for a feature that dfs lacks."""

import pytest

from rig.clusters import Cluster
from rig.compatibility import missing_features
from rig.java import java
from rig.process import run

# The feature, a tool under `org.apache.hadoop` with its arguments, and the call that the refusal names.
REQUESTS = [
    ("snapshots", "fs.FsShell -createSnapshot {}", "createSnapshot"),
    ("quotas", "hdfs.tools.DFSAdmin -setQuota 10 {}", "setQuota"),
    ("storage policies", "hdfs.tools.StoragePolicyAdmin -setStoragePolicy -path {} -policy COLD", "setStoragePolicy"),
    ("erasure coding", "hdfs.tools.ECAdmin -setPolicy -path {} -policy RS-3-2-1024k", "setErasureCodingPolicy"),
    ("encryption zones", "hdfs.tools.CryptoAdmin -createZone -keyName k -path {}", "createEncryptionZone"),
    ("centralised caching", "hdfs.tools.CacheAdmin -addPool pool", "addCachePool"),
]


@pytest.mark.parametrize(("feature", "command", "call"), REQUESTS, ids=[request[0] for request in REQUESTS])
def test_is_refused_by_name(cluster: Cluster, folder: str, feature: str, command: str, call: str) -> None:
    assert feature in missing_features()
    cluster.dfs("mkdir", folder)
    tool, *args = command.format(folder).split()

    done = run(java(f"org.apache.hadoop.{tool}", "-fs", cluster.url, *args), check=False)

    assert done.returncode != 0
    assert f"dfs does not support {call}" in done.stderr.decode()
