"""The clusters that tests share, and the rule that a skipped test fails."""

import re
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, chdir
from pathlib import Path

import pytest

from rig.cache import DFS_BIN
from rig.clusters import Cluster, Dfs, Hdfs, Settings
from rig.compatibility import Tally, missing_features, summary
from rig.shells import Hadoop

# Small blocks let small files span several.
TINY_BLOCKS = {"dfs.namenode.fs-limits.min-block-size": "0"}


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--against",
        choices=["dfs", "hdfs"],
        default="dfs",
        help="the server under test; hdfs shows whether a failure is the test's own",
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport() -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """A skip passes only if its reason is the name of a feature that the manual lists as missing."""
    report = yield
    if report.skipped:
        reason = report.longrepr[2].removeprefix("Skipped: ") if isinstance(report.longrepr, tuple) else "xfail"
        if reason.lower() not in missing_features():
            report.outcome = "failed"
            report.longrepr = f"skipped for {reason!r}, which docs/compatibility.md does not list as missing"
    return report


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    reports = (report for outcome in ("passed", "failed") for report in terminalreporter.getreports(outcome))
    if lines := summary(count for report in reports for count in report.user_properties):
        terminalreporter.section("cases of outside suites")
        for line in lines:
            terminalreporter.write_line(line)


@pytest.fixture(scope="session", autouse=True)
def _outside_the_tree(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    """Some of the outside suites leave files in their working directory."""
    with chdir(tmp_path_factory.mktemp("cwd")):
        yield


@pytest.fixture
def tally(record_property: Callable[[str, object], None]) -> Tally:
    return Tally(record_property)


@pytest.fixture(scope="session")
def server_kind(pytestconfig: pytest.Config) -> type[Dfs | Hdfs]:
    return Hdfs if pytestconfig.getoption("against") == "hdfs" else Dfs


@pytest.fixture(scope="session")
def cluster(server_kind: type[Dfs | Hdfs], tmp_path_factory: pytest.TempPathFactory) -> Iterator[Cluster]:
    """The server under test, with three datanodes. Tests share it, each in its own `folder`."""
    with server_kind(tmp_path_factory.mktemp("cluster"), TINY_BLOCKS) as started:
        yield started


@pytest.fixture(scope="session")
def hdfs(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Cluster]:
    """Apache HDFS, with three datanodes, shared like `cluster`."""
    # HDFS finishes a truncate or a lease recovery only at the next heartbeat.
    with Hdfs(tmp_path_factory.mktemp("hdfs"), {**TINY_BLOCKS, "dfs.heartbeat.interval": "100ms"}) as started:
        yield started


@pytest.fixture
def new_cluster(
    server_kind: type[Dfs | Hdfs], tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Callable[..., Cluster]]:
    """Starts an empty server for this test alone: `new_cluster(settings, datanodes=3)`."""
    with ExitStack() as stack:

        def start(settings: Settings | None = None, datanodes: int = 3) -> Cluster:
            folder = tmp_path_factory.mktemp("cluster")
            return stack.enter_context(server_kind(folder, {**TINY_BLOCKS, **(settings or {})}, datanodes))

        yield start


@pytest.fixture(scope="session")
def hadoop(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Hadoop]:
    """Hadoop's own commands, without the seconds that a new JVM takes for each."""
    tools = Hadoop(tmp_path_factory.mktemp("hadoop") / "log")
    yield tools
    tools.jvm.kill()


@pytest.fixture
def folder(request: pytest.FixtureRequest) -> str:
    """A path on a shared cluster that no other test uses. It does not exist yet."""
    return "/" + re.sub(r"\W+", "-", request.node.nodeid).strip("-")


@pytest.fixture(scope="session")
def links(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A folder for PATH, where `dfs`, `hadoop` and `hdfs` are our binary."""
    folder = tmp_path_factory.mktemp("bin")
    for name in ("dfs", "hadoop", "hdfs"):
        (folder / name).symlink_to(DFS_BIN)
    return folder
