"""Hadoop's own shell tests, read from its jar, through our shell and through Hadoop's."""

import getpass
import shutil
from collections.abc import Callable
from pathlib import Path

import pytest

from rig.clusters import Cluster
from rig.compatibility import Tally
from rig.java import hadoop_test_resources
from rig.shells import Hadoop, our_shell
from shell_suite.cases import run_cases

# Each file with the settings that Hadoop runs it under.
FILES = {
    "testHDFSConf.xml": {"dfs.replication": "1"},
    "testAclCLIWithPosixAclInheritance.xml": {},
    "testXAttrConf.xml": {"dfs.replication": "1"},
    "testDeleteConf.xml": {"dfs.replication": "1", "hadoop.shell.safely.delete.limit.num.files": "5"},
}
EXCUSES = {
    r"\[-(set|clr)(Space)?Quota\]": "Quotas",
    r"\[-(dis)?allowSnapshot\]": "Snapshots",
    r"\[-(help|refresh(Service|User|SuperUser)\w+|saveNamespace|rollEdits|metasave)\]": "Other dfsadmin commands",
    r"\[-(printTopology|setBalancerBandwidth|finalizeUpgrade)\]": "Other dfsadmin commands",
    "the unreadable by superuser xattr": "Files hidden from the superuser",
}


@pytest.mark.parametrize("whose", ["our", "Hadoop's"])
@pytest.mark.parametrize("file", FILES)
def test_cases(
    file: str,
    whose: str,
    new_cluster: Callable[..., Cluster],
    hadoop: Hadoop,
    links: Path,
    tally: Tally,
    tmp_path: Path,
) -> None:
    resources, settings = hadoop_test_resources(), FILES[file]
    for data in resources.glob("data*"):
        shutil.copy(data, tmp_path)
    cluster = new_cluster(settings, datanodes=1)
    names = {"NAMENODE": cluster.url, "USERNAME": getpass.getuser(), "CLITEST_DATA": f"file:{tmp_path}/"}
    shell = our_shell(cluster, settings, links) if whose == "our" else hadoop.shell(cluster, settings)
    tally.judge(f"{file} through {whose} shell", run_cases(resources / file, shell, names), EXCUSES)
