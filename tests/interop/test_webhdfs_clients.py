"""WebHDFS as scripts use it: the `hdfs` package, fsspec and curl."""

import getpass
import json
import random
from pathlib import Path

import pytest
from fsspec.implementations.webhdfs import WebHDFS
from hdfs import HdfsError, InsecureClient

from rig.clusters import Cluster
from rig.process import Argument, run

USER = getpass.getuser()
CONTENT = random.Random(3).randbytes(3_000_000)
AWKWARD_NAMES = ["a b", "100%", "a%20b", "a+b", "a&b=c", "a;b", "a#b?c", "数据"]


@pytest.fixture
def client(cluster: Cluster) -> InsecureClient:
    return InsecureClient(f"http://{cluster.http_address}", user=USER)


@pytest.fixture
def fs(cluster: Cluster) -> WebHDFS:
    host, port = cluster.http_address.split(":")
    return WebHDFS(host, int(port), user=USER, skip_instance_cache=True)


def test_hdfs_streams_appends_and_reads_ranges(client: InsecureClient, folder: str) -> None:
    path = f"{folder}/f"
    client.write(path, (CONTENT[at : at + 70_000] for at in range(0, len(CONTENT), 70_000)), blocksize=1 << 20)
    client.write(path, b"more", append=True)

    with client.read(path) as reader:
        assert reader.read() == CONTENT + b"more"
    with client.read(path, offset=1_048_000, length=1000) as reader:
        assert reader.read() == CONTENT[1_048_000:1_049_000]
    assert client.checksum(path)["algorithm"] == "MD5-of-2048MD5-of-512CRC32C"


def test_hdfs_uploads_and_downloads_a_tree(client: InsecureClient, folder: str, tmp_path: Path) -> None:
    files = {f"d{n % 3}/f{n}": CONTENT[: n * 1000] for n in range(12)}
    for name, content in files.items():
        (tmp_path / "up" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "up" / name).write_bytes(content)

    client.upload(folder, str(tmp_path / "up"), n_threads=4)
    client.download(folder, str(tmp_path / "down"), n_threads=4)

    assert {name: (tmp_path / "down" / name).read_bytes() for name in files} == files
    summary = client.content(folder)
    assert (summary["fileCount"], summary["directoryCount"], summary["length"]) == (12, 4, 66_000)


def test_hdfs_sets_attributes(client: InsecureClient, folder: str) -> None:
    path = f"{folder}/f"
    client.write(path, b"x", permission="600")
    client.set_owner(path, "alice", "staff")
    client.set_replication(path, 2)
    client.set_times(path, access_time=2000, modification_time=1000)

    wanted = {"owner": "alice", "group": "staff", "permission": "600", "replication": 2, "modificationTime": 1000}
    assert wanted.items() <= client.status(path).items()
    client.set_acl(path, "user:bob:r--", clear=False)
    assert client.acl_status(path)["entries"] == ["user:bob:r--", "group::---"]


def test_hdfs_understands_the_errors(client: InsecureClient, cluster: Cluster, folder: str) -> None:
    client.write(f"{folder}/f", b"x")
    assert client.status(f"{folder}/missing", strict=False) is None
    assert not client.delete(f"{folder}/missing")
    with pytest.raises(HdfsError, match="already exists"):
        client.write(f"{folder}/f", b"y")
    with pytest.raises(HdfsError, match="is non empty"):
        client.delete(folder)
    with pytest.raises(HdfsError, match="Permission denied: user=guest, access=WRITE"):
        InsecureClient(f"http://{cluster.http_address}", user="guest").makedirs(f"{folder}/d")


def test_hdfs_keeps_awkward_names(client: InsecureClient, folder: str) -> None:
    for name in AWKWARD_NAMES:
        client.write(f"{folder}/{name}", name.encode())
        client.rename(f"{folder}/{name}", f"{folder}/{name}.moved")
        with client.read(f"{folder}/{name}.moved") as reader:
            assert reader.read() == name.encode()
    assert sorted(client.list(folder)) == sorted(f"{name}.moved" for name in AWKWARD_NAMES)


def test_fsspec_writes_in_buffers_and_seeks(fs: WebHDFS, folder: str) -> None:
    with fs.open(f"{folder}/f", "wb", block_size=1 << 20) as file:
        for at in range(0, len(CONTENT), 400_000):
            file.write(CONTENT[at : at + 400_000])

    assert fs.cat_file(f"{folder}/f") == CONTENT
    with fs.open(f"{folder}/f", block_size=4096) as file:
        file.seek(-10, 2)
        assert file.read() == CONTENT[-10:]


def test_fsspec_copies_moves_and_globs(fs: WebHDFS, folder: str) -> None:
    fs.makedirs(f"{folder}/d", exist_ok=True)
    fs.pipe_file(f"{folder}/d/a.csv", b"1,2\n")
    fs.cp_file(f"{folder}/d/a.csv", f"{folder}/d/b.csv")
    fs.mv(f"{folder}/d/a.csv", f"{folder}/c.csv")

    assert fs.glob(f"{folder}/**/*.csv") == [f"{folder}/c.csv", f"{folder}/d/b.csv"]
    assert fs.du(folder) == 8
    fs.rm(folder, recursive=True)
    assert not fs.exists(folder)


def test_curl_uploads_appends_and_downloads(cluster: Cluster, folder: str, tmp_path: Path) -> None:
    def curl(query: str, *options: Argument, stdin: bytes = b"") -> tuple[int, bytes]:
        url = f"http://{cluster.http_address}/webhdfs/v1{folder}/f?user.name={USER}&op={query}"
        said = run(["curl", "-sSL", "--noproxy", "*", "-w", "%{http_code}", *options, url], stdin=stdin).stdout
        return int(said[-3:]), said[:-3]

    (tmp_path / "f").write_bytes(CONTENT)
    assert curl("OPEN")[0] == 404
    assert curl("CREATE", "-T", tmp_path / "f") == (201, b"")
    assert curl("APPEND", "-X", "POST", "-T", tmp_path / "f") == (200, b"")
    assert curl("OPEN") == (200, CONTENT * 2)
    status, body = curl("CREATE", "-T", tmp_path / "f")
    assert (status, json.loads(body)["RemoteException"]["exception"]) == (403, "FileAlreadyExistsException")
    assert curl("DELETE", "-X", "DELETE") == (200, b'{"boolean":true}')
