"""Hadoop's own shell tests, read from its jar, through our shell and through Hadoop's."""

import getpass
import shutil
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

import pytest

from rig.clusters import Cluster
from rig.compatibility import Tally
from rig.java import hadoop_test_resources
from shell_suite.cases import run_cases
from shell_suite.shells import hadoops_shell, our_shell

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
}


@pytest.mark.parametrize("whose", ["our", "Hadoop's"])
@pytest.mark.parametrize("file", FILES)
def test_cases(
    file: str, whose: str, new_cluster: Callable[..., Cluster], links: Path, tally: Tally, tmp_path: Path
) -> None:
    resources, settings = hadoop_test_resources(), FILES[file]
    for data in resources.glob("data*"):
        shutil.copy(data, tmp_path)
    cluster = new_cluster(settings, datanodes=1)
    names = {"NAMENODE": cluster.url, "USERNAME": getpass.getuser(), "CLITEST_DATA": f"file:{tmp_path}/"}
    ours = nullcontext(our_shell(cluster, settings, links))
    with ours if whose == "our" else hadoops_shell(cluster, settings) as shell:
        tally.judge(f"{file} through {whose} shell", run_cases(resources / file, shell, names), EXCUSES)
