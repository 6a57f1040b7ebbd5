"""Hadoop's filesystem contract tests. They wipe `/`, so each scheme gets a cluster of its own."""

from collections.abc import Callable
from pathlib import Path

from rig.clusters import Cluster
from rig.compatibility import Outcome, Tally, outcomes_of
from rig.java import SOURCES, hadoop_test_resources, java
from rig.process import run

BOTH_SCHEMES = [
    "Append",
    "Base",
    "BulkDelete",
    "Concat",
    "ContentSummary",
    "Create",
    "Delete",
    "GetFileStatus",
    "Mkdir",
    "Open",
    "Rename",
    "RootDirectory",
    "Seek",
    "SetTimes",
    "VectoredRead",
]
# Hadoop's WebHDFS client does not have these interfaces.
RPC_ONLY = ["LeaseRecovery", "MultipartUploader", "PathHandle", "SafeMode", "Unbuffer"]

# Apache HDFS skips or fails every one of these too, as `--against hdfs` shows.
EXCUSES = {r"BulkDelete\.test(DeletePathsDirectory|DeleteSamePathsMoreThanOnce|ChildPaths)$": "Bulk delete"}
WEB_EXCUSES = {
    **EXCUSES,
    r"Append\.testRenameFileBeingAppended$": "Open files over WebHDFS",
    r"Create\.test(Syncable|CreatedFileIsImmediatelyVisible|CreatedFileIsVisibleOnFlush)$": "Open files over WebHDFS",
    r"Open\.testOpenReadDir(WithChild)?$": "Strict seeks over WebHDFS",
    r"Seek\.test(SeekReadClosedFile|SeekPastEndOfFileThenReseekAndRead|NegativeSeek)$": "Strict seeks over WebHDFS",
    r"(Seek\.testReadFullyPastEOF|VectoredRead\.testEOFRanges)$": "Strict seeks over WebHDFS",
}


def run_contracts(url: str, suites: list[str], scratch: Path) -> list[Outcome]:
    options = hadoop_test_resources() / "contract/hdfs.xml"
    command = java("Contracts", url, options, *suites, sources=[SOURCES / "contract"])
    outcomes = outcomes_of(run(command, cwd=scratch, timeout=1200).stdout)
    assert {outcome.case.split(".")[0] for outcome in outcomes} == set(suites)
    return outcomes


def test_contracts_hold_over_rpc(new_cluster: Callable[..., Cluster], tally: Tally, tmp_path: Path) -> None:
    outcomes = run_contracts(new_cluster().url, BOTH_SCHEMES + RPC_ONLY, tmp_path)
    tally.judge("contract tests, hdfs://", outcomes, EXCUSES)


def test_contracts_hold_over_webhdfs(new_cluster: Callable[..., Cluster], tally: Tally, tmp_path: Path) -> None:
    outcomes = run_contracts(f"webhdfs://{new_cluster().http_address}", BOTH_SCHEMES, tmp_path)
    tally.judge("contract tests, webhdfs://", outcomes, WEB_EXCUSES)
