"""Hadoop's own shell, unchanged, on dfs."""

import random
from pathlib import Path

from rig.clusters import Cluster
from rig.shells import Hadoop

BLOCK = 1 << 20


def test_puts_lists_and_reads_a_file_of_several_blocks(
    cluster: Cluster, hadoop: Hadoop, folder: str, tmp_path: Path
) -> None:
    content = random.Random(1).randbytes(3 * BLOCK + 12345)
    local = tmp_path / "blocks.bin"
    local.write_bytes(content)

    hadoop.fs(cluster, "-mkdir", folder)
    cluster.hadoop_fs("-D", f"dfs.blocksize={BLOCK}", "-put", local, folder)

    heading, entry = hadoop.fs(cluster, "-ls", folder).decode().splitlines()
    mode, replicas, _, group, length, _, _, path = entry.split()
    assert heading == "Found 1 items"
    assert (mode, replicas, group) == ("-rw-r--r--", "3", "supergroup")
    assert (int(length), path) == (len(content), f"{folder}/blocks.bin")
    assert hadoop.fs(cluster, "-stat", "%o", path) == f"{BLOCK}\n".encode()
    assert hadoop.fs(cluster, "-cat", path) == content
