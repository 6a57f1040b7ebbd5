"""What is shipped: the release archive, the systemd units in it, and the crates."""

import re
import tarfile
from pathlib import Path

import pytest

from rig.cache import DFS_BIN, ROOT
from rig.process import Server, run

pytestmark = pytest.mark.xdist_group("release")


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("release")
    archive = Path(run([ROOT / "deploy/release", folder], env={"DFS_BIN": str(DFS_BIN)}).stdout.decode().strip())
    run(["sha256sum", "--check", f"{archive}.sha256"], cwd=folder)
    run(["tar", "--extract", "--file", archive], cwd=folder)
    return folder / archive.name.removesuffix(".tar.gz")


def test_the_archive_runs_the_demo_outside_the_checkout(unpacked: Path) -> None:
    assert b"Top words" in run(["bin/dfs", "demo"], cwd=unpacked).stdout
    assert (unpacked / "docs/first-steps.md").exists()


def test_systemd_accepts_the_units_and_their_commands_form_a_cluster(unpacked: Path, tmp_path: Path) -> None:
    servers: list[Server] = []
    variables = {"NAMENODE_OPTIONS": "--listen 127.0.0.1:0", "DATANODE_OPTIONS": "--listen 127.0.0.1:0"}
    try:
        for role in ["namenode", "datanode"]:
            unit = tmp_path / f"dfs-{role}.service"
            text = (unpacked / "deploy" / unit.name).read_text()
            unit.write_text(text.replace("/usr/local", str(unpacked)).replace("/var/lib/dfs", str(tmp_path)))
            assert unit.name.encode() not in run(["systemd-analyze", "verify", unit]).stderr
            [command] = re.findall(r"^ExecStart=(.*)", unit.read_text(), re.M)
            servers.append(Server(["sh", "-c", command], tmp_path / "log", variables))
            variables["NAMENODE"] = servers[0].ready.removeprefix("hdfs://")
        run([DFS_BIN, "put", unit, f"{servers[0].ready}/unit"])
    finally:
        for server in servers:
            server.kill()


def test_each_crate_holds_the_files_that_it_embeds(tmp_path: Path) -> None:
    run(["cargo", "package", "--workspace", "--no-verify", "--allow-dirty", "--target-dir", tmp_path], cwd=ROOT)
    crates = list((tmp_path / "package").glob("*.crate"))
    assert len(crates) == 7
    for crate in crates:
        with tarfile.open(crate) as archive:
            archive.extractall(tmp_path / "crates", filter="data")
    for source in (tmp_path / "crates").rglob("*.rs"):
        for name in re.findall(r'include_(?:str|bytes)!\("([^"]+)"\)', source.read_text()):
            assert (source.parent / name).exists(), f"{source} embeds {name}"
