"""The tests of colinmarc/hdfs, the Go client, run from its own module."""

import json
import shutil
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from rig.cache import CACHE, cached
from rig.clusters import Cluster
from rig.compatibility import Outcome, Tally
from rig.process import run

MODULE = "github.com/colinmarc/hdfs/v2@v2.14.0"
STATUS = {"pass": "passed", "fail": "failed", "skip": "skipped"}
EXCUSES = {"Snapshot": "Snapshots", "EncryptedZone": "Encryption zones"}
# Their first line is `t.Skip()`, so they run against no server.
DISABLED_UPSTREAM = "^(TestFileWriteLeaseRenewal|TestListXAttrsWithoutPermission)$"


def build_tests(folder: Path) -> None:
    env = {"GOMODCACHE": str(CACHE / "go/mod"), "GOFLAGS": "-modcacherw", "CGO_ENABLED": "0"}
    module = Path(json.loads(run(["go", "mod", "download", "-json", MODULE], env=env, cwd=folder).stdout)["Dir"])
    run(["go", "test", "-c", "-vet=off", "-o", folder / "tests"], env=env, cwd=module, timeout=900)
    shutil.copytree(module / "testdata", folder / "testdata", copy_function=shutil.copyfile)
    (folder / "testdata").chmod(0o755)


def outcomes_of_go(events: bytes) -> list[Outcome]:
    said: dict[str, str] = defaultdict(str)
    status = {}
    for event in map(json.loads, events.splitlines()):
        if test := event.get("Test"):
            said[test] += event.get("Output", "")
            # A test that starts and never ends took the process down with it.
            status[test] = STATUS.get(event["Action"], status.get(test, "failed"))
    return [Outcome(test, status[test], said[test][:1500]) for test in status]


def test_its_own_suite_passes(new_cluster: Callable[..., Cluster], tally: Tally) -> None:
    built = cached("go-tests", MODULE, build_tests)
    cluster = new_cluster()
    cluster.dfs("-D", "fs.permissions.umask-mode=000", "mkdir", "/_test")
    cluster.dfs("put", built / "testdata/foo.txt", "/_test")
    cluster.dfs("-D", "dfs.blocksize=1m", "put", built / "testdata/mobydick.txt", "/_test")

    listed = set(run([built / "tests", "-test.list", "."], cwd=built).stdout.decode().split())
    options = ["-test.v=test2json", "-test.timeout=240s", "-test.skip", DISABLED_UPSTREAM]
    log = run([built / "tests", *options], env=cluster.env(), cwd=built, check=False)
    outcomes = outcomes_of_go(run(["go", "tool", "test2json"], stdin=log.stdout + log.stderr).stdout)

    tally.judge("colinmarc/hdfs", outcomes, EXCUSES)
    assert len(listed - {outcome.case for outcome in outcomes}) == 2, "the suite stopped early"
