"""Jobs in a crate outside the repository, which depends on `dfs-mrengine` as a user's would."""

import shutil
import tempfile
from pathlib import Path

import pytest

from rig.cache import ROOT
from rig.clusters import Cluster
from rig.process import run

# One worker builds the crate.
pytestmark = pytest.mark.xdist_group("own-job")

SOURCES = ["mrengine/examples/wordcount.rs", "mrengine/examples/chain.rs", "tests/interop/own_job/censor.rs"]
MANIFEST = f"""
[package]
name = "my-jobs"
edition = "2024"

[dependencies]
dfs-mrengine = {{ path = "{ROOT / "mrengine"}" }}
serde = {{ version = "1", features = ["derive"] }}

[profile.dev]
debug = false
"""
TEXT = b"to be or\nnot to be that\nto\n"


@pytest.fixture(scope="module")
def programs() -> Path:
    """The folder of the crate's programs. Building dfs has fetched its dependencies, and compiled some."""
    with tempfile.TemporaryDirectory() as name:
        crate = Path(name)
        (crate / "src/bin").mkdir(parents=True)
        (crate / "Cargo.toml").write_text(MANIFEST)
        shutil.copy(ROOT / "Cargo.lock", crate)
        for source in SOURCES:
            shutil.copy(ROOT / source, crate / "src/bin")
        run(["cargo", "build", "--offline", "--target-dir", ROOT / "target"], cwd=crate, timeout=1200)
        assert "sled" not in (crate / "Cargo.lock").read_text(), "a job must not compile the namenode"
    return ROOT / "target/debug"


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        ("wordcount", b"be\t2\nnot\t1\nor\t1\nthat\t1\nto\t3\n"),
        ("chain", b"3\tto\n2\tbe\n1\tnot\n1\tor\n1\tthat\n"),
    ],
    ids=["wordcount", "chain"],
)
def test_one_program_runs_locally_and_on_a_cluster(
    cluster: Cluster, folder: str, programs: Path, tmp_path: Path, program: str, expected: bytes
) -> None:
    (tmp_path / "in").write_bytes(TEXT)
    cluster.dfs("put", tmp_path, folder)

    run([programs / program, "--local", "in", "out"], cwd=tmp_path)
    run([programs / program, f"{folder}/in", f"{folder}/out"], env=cluster.env())

    assert (tmp_path / "out/part-r-00000").read_bytes() == expected
    assert cluster.dfs("cat", f"{folder}/out/part-r-00000").stdout == expected
    assert cluster.dfs("stat", "%n", f"{folder}/*").stdout.split() == [b"in", b"out"]


def test_tasks_get_side_files_and_settings_and_a_panic_is_placed(
    cluster: Cluster, folder: str, programs: Path, tmp_path: Path
) -> None:
    (tmp_path / "in").write_bytes(TEXT)
    cluster.dfs("put", tmp_path, folder)
    (tmp_path / "banned").write_text("to\nor\n")
    censor = [programs / "censor", "-files", "banned", f"{folder}/in", f"{folder}/out"]

    failed = run([*censor, "-D", "censor.fatal=that"], env=cluster.env(), cwd=tmp_path, check=False)
    done = run(censor, env=cluster.env(), cwd=tmp_path)

    assert failed.returncode == 1
    for cause in ("map task 0 failed", f"{folder}/in, byte 9", "panicked: met that", "censor.rs:"):
        assert cause in failed.stderr.decode()
    assert "\tCensor\n\t\tDropped=4\n" in done.stderr.decode()
    assert cluster.dfs("cat", f"{folder}/out/part-*").stdout == b"2\tbe\t2\n3\tnot\t1\n4\tthat\t1\n"
