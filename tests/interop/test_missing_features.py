"""What Hadoop's own tools are told when they ask for a feature that dfs lacks."""

import pytest

from rig.clusters import Cluster
from rig.compatibility import missing_features
from rig.shells import Hadoop

# The feature, the words after `hdfs`, and the call that the refusal names.
REQUESTS = [
    ("snapshots", "dfs -createSnapshot {}", "createSnapshot"),
    ("quotas", "dfsadmin -setQuota 10 {}", "setQuota"),
    ("storage policies", "storagepolicies -setStoragePolicy -path {} -policy COLD", "setStoragePolicy"),
    ("erasure coding", "ec -setPolicy -path {} -policy RS-3-2-1024k", "setErasureCodingPolicy"),
    ("encryption zones", "crypto -createZone -keyName k -path {}", "createEncryptionZone"),
    ("centralised caching", "cacheadmin -addPool pool", "addCachePool"),
]


@pytest.mark.parametrize(("feature", "command", "call"), REQUESTS, ids=[request[0] for request in REQUESTS])
def test_is_refused_by_name(
    cluster: Cluster, hadoop: Hadoop, folder: str, feature: str, command: str, call: str
) -> None:
    assert feature in missing_features()
    cluster.dfs("mkdir", folder)

    done = hadoop.shell(cluster)(command.format(folder).split())

    assert done.code != 0
    assert f"dfs does not support {call}" in done.stderr.decode()
