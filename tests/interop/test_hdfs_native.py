"""`hdfs-native`, the Rust client behind Delta Lake and Polars, through its Python package."""

import random

import fsspec
import pytest
from hdfs_native import AclEntry, Client, WriteOptions

from rig.clusters import Cluster

BLOCK = 64 * 1024


@pytest.fixture
def client(cluster: Cluster, folder: str) -> Client:
    connected = Client(cluster.url, config_dir=str(cluster.conf_dir))
    connected.mkdirs(folder, 0o755, create_parent=True)
    return connected


def write(client: Client, path: str, content: bytes, overwrite: bool = False) -> None:
    with client.create(path, WriteOptions(block_size=BLOCK, overwrite=overwrite)) as file:
        file.write(content)


@pytest.mark.parametrize("length", [0, 1, 512, BLOCK, 3 * BLOCK + 700])
def test_reads_back_whole_files_and_ranges(client: Client, folder: str, length: int) -> None:
    rng = random.Random(length)
    content = rng.randbytes(length)
    write(client, f"{folder}/f", content)

    assert client.get_file_info(f"{folder}/f").length == length
    with client.read(f"{folder}/f") as file:
        assert file.read() == content
        for _ in range(min(length, 20)):
            start, end = sorted(rng.sample(range(length + 1), 2))
            assert file.read_range(start, end - start) == content[start:end]


def test_appends_mid_chunk_and_at_block_ends(client: Client, folder: str) -> None:
    rng = random.Random(2)
    content = b""
    write(client, f"{folder}/f", content)
    for length in (700, 1, BLOCK - 701, 10, 2 * BLOCK):
        more = rng.randbytes(length)
        with client.append(f"{folder}/f") as file:
            file.write(more)
        content += more
        assert client.read(f"{folder}/f").read() == content


def test_synced_bytes_are_visible_before_close(client: Client, cluster: Cluster, folder: str) -> None:
    with client.create(f"{folder}/f") as file:
        file.write(b"first" * 150)
        file.hsync()
        assert cluster.dfs("cat", f"{folder}/f").stdout == b"first" * 150
        file.write(b"second")
    assert client.read(f"{folder}/f").read() == b"first" * 150 + b"second"


def test_lists_renames_and_deletes(client: Client, folder: str) -> None:
    names = sorted(f"{n}" for n in range(1100))  # More than one page.
    for name in names:
        client.mkdirs(f"{folder}/wide/{name}", 0o755, create_parent=True)
    write(client, f"{folder}/a", b"a")
    write(client, f"{folder}/b", b"bb")

    assert [status.path for status in client.list_status(f"{folder}/wide")] == [f"{folder}/wide/{n}" for n in names]
    with pytest.raises(FileExistsError):
        client.rename(f"{folder}/a", f"{folder}/b")
    client.rename(f"{folder}/a", f"{folder}/b", overwrite=True)
    summary = client.get_content_summary(folder)
    assert (summary.file_count, summary.directory_count, summary.length) == (1, 1102, 1)
    assert client.delete(f"{folder}/wide", recursive=True)
    assert not client.delete(f"{folder}/wide")
    assert [status.path for status in client.glob_status(f"{folder}/*")] == [f"{folder}/b"]


def test_sets_attributes_and_acls(client: Client, folder: str) -> None:
    path = f"{folder}/f"
    write(client, path, b"x")
    client.set_owner(path, "alice", "staff")
    client.set_permission(path, 0o640)
    client.set_times(path, 1000, 2000)
    assert client.set_replication(path, 2)

    status = client.get_file_info(path)
    assert (status.owner, status.group, status.permission) == ("alice", "staff", 0o640)
    assert (status.modification_time, status.access_time, status.replication) == (1000, 2000, 2)
    client.modify_acl_entries(path, [AclEntry("user", "access", "rw-", "bob")])
    entries = [(entry.type, entry.name, entry.permissions) for entry in client.get_acl_status(path).entries]
    assert entries == [("user", "bob", "rw-"), ("group", None, "r--")]
    client.remove_acl(path)
    assert client.get_acl_status(path).entries == []


def test_errors_are_pythons_own(client: Client, folder: str) -> None:
    write(client, f"{folder}/f", b"x")
    with pytest.raises(FileNotFoundError):
        client.read(f"{folder}/missing")
    with pytest.raises(FileExistsError):
        write(client, f"{folder}/f", b"y")
    write(client, f"{folder}/f", b"z", overwrite=True)
    assert client.read(f"{folder}/f").read() == b"z"


def test_works_as_an_fsspec_filesystem(cluster: Cluster, folder: str) -> None:
    from hdfs_native.fsspec import HdfsFileSystem

    fsspec.register_implementation("hdfs", HdfsFileSystem, clobber=True)
    fs, path = fsspec.url_to_fs(f"{cluster.url}{folder}")
    fs.mkdir(path)
    fs.pipe_file(f"{path}/f", b"0123456789")
    fs.mv(f"{path}/f", f"{path}/g")
    assert fs.cat_file(f"{path}/g", 2, 5) == b"234"
    assert fs.ls(path, detail=False) == [f"{path}/g"]
