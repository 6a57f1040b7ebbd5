"""The other direction: our shell, and so our client, against Apache HDFS."""

import random
import re
from pathlib import Path

import pytest

from rig.clusters import Cluster, definitions
from rig.shells import Hadoop

BLOCK = 64 * 1024
SMALL_BLOCKS = ("-D", f"dfs.blocksize={BLOCK}")
CONTENT = random.Random(6).randbytes(3 * BLOCK + 700)

# `@` is the test's folder. Each line gives the same output and exit code on both servers.
SESSION = """
    mkdir -p @/d/e
    touchz @/d/empty
    cp @/f @/d/copy
    mv @/d/copy @/d/e
    mv @/missing @/d
    chmod -R 750 @/d
    chown -R daemon:bin @/d/e
    setrep 2 @/d/e/copy
    touch -t 20200102:030405 @/d/empty
    stat %n,%b,%r,%o,%u,%g,%a,%F @/d/* @/d/e/*
    stat %Y @/d/empty
    setfacl -m user:bin:r-x,default:group:daemon:rwx @/d
    getfacl -R @/d
    setfattr -n user.colour -v blue @/f
    getfattr -d @/f
    setfattr -x user.colour @/f
    getfattr -n user.colour @/f
    cp @/f @/g
    concat @/g @/d/empty @/f
    cp @/f @/h
    cp @/f @/i
    concat @/g @/h @/i
    truncate -w 70000 @/g
    checksum @/g
    tail @/g
    ls -R @
    du -s @
    count -q @
    find @ -name c*
    rmdir @/d
    rm -r @/d
    test -e @/d
    cat @/missing
    mkdir @/f/below
"""


def test_what_we_write_hadoop_reads_and_the_reverse(hdfs: Cluster, hadoop: Hadoop, folder: str, tmp_path: Path) -> None:
    (tmp_path / "theirs").write_bytes(CONTENT)
    hdfs.dfs("mkdir", folder)
    hdfs.dfs(*SMALL_BLOCKS, "put", "-", f"{folder}/ours", stdin=CONTENT)
    hadoop.fs(hdfs, "-put", tmp_path / "theirs", folder, settings={"dfs.blocksize": str(BLOCK)})
    for name in ("ours", "theirs"):
        hdfs.dfs("appendToFile", "-", f"{folder}/{name}", stdin=CONTENT)

    assert hadoop.fs(hdfs, "-cat", f"{folder}/*") == CONTENT * 4
    assert hdfs.dfs("cat", f"{folder}/*").stdout == CONTENT * 4
    assert hdfs.dfs("ls", folder).stdout == hadoop.fs(hdfs, "-ls", folder)


def test_a_session_reads_the_same_on_both_servers(cluster: Cluster, hdfs: Cluster, folder: str) -> None:
    def transcript(server: Cluster) -> list[tuple[str, int, bytes]]:
        server.dfs("mkdir", folder)
        server.dfs(*SMALL_BLOCKS, "put", "-", f"{folder}/f", stdin=CONTENT)
        results = []
        for line in SESSION.strip().splitlines():
            done = server.dfs(*SMALL_BLOCKS, *line.replace("@", folder).split(), check=False)
            said = (done.stdout + done.stderr).replace(server.url.encode(), b"").replace(folder.encode(), b"@")
            # The time of day, and how often `truncate -w` had to wait.
            results.append((line, done.returncode, re.sub(rb"\d{4}-\d\d-\d\d \d\d:\d\d|Waiting for .*\n", b"", said)))
        return results

    on_hdfs = transcript(hdfs)
    assert sum(code != 0 for _, code, _ in on_hdfs) == 7
    assert transcript(cluster) == on_hdfs


def test_a_tree_migrates_and_comes_back(cluster: Cluster, hdfs: Cluster, folder: str, tmp_path: Path) -> None:
    files = {f"d{n % 3}/f{n}": CONTENT[: n * 9000] for n in range(20)}
    for name, content in files.items():
        (tmp_path / "up" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "up" / name).write_bytes(content)

    hdfs.dfs(*SMALL_BLOCKS, "put", tmp_path / "up", folder)
    cluster.dfs("cp", f"{hdfs.url}{folder}", folder)
    cluster.dfs("get", folder, tmp_path / "down")

    assert {name: (tmp_path / "down" / name).read_bytes() for name in files} == files


@pytest.mark.parametrize("crc", ["CRC32C", "CRC32"])
def test_file_checksums_are_those_of_hdfs(
    cluster: Cluster, hdfs: Cluster, hadoop: Hadoop, folder: str, tmp_path: Path, crc: str
) -> None:
    lengths = [0, 1, 512, 700, BLOCK, 2 * BLOCK, len(CONTENT)]
    for length in lengths:
        (tmp_path / str(length)).write_bytes(CONTENT[:length])
    for server in (hdfs, cluster):
        hadoop.fs(server, "-put", tmp_path, folder, settings={"dfs.blocksize": str(BLOCK), "dfs.checksum.type": crc})

    for mode in ("MD5MD5CRC", "COMPOSITE_CRC"):
        settings, command = {"dfs.checksum.combine.mode": mode}, ["-checksum", f"{folder}/*"]
        expected = hadoop.fs(hdfs, *command, settings=settings)
        assert len(expected.splitlines()) == len(lengths)
        assert hadoop.fs(cluster, *command, settings=settings) == expected, "Hadoop's client on dfs"
        assert hdfs.dfs(*definitions(settings), *command).stdout == expected, "our client on HDFS"
        assert cluster.dfs(*definitions(settings), *command).stdout == expected, "our client on dfs"
