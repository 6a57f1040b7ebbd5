"""Our `distcp`, to and from Apache HDFS."""

import random
from pathlib import Path

from rig.clusters import Cluster, Hdfs, definitions
from rig.java import java
from rig.process import run

CONTENT = random.Random(7).randbytes(200_000)


def test_a_tree_migrates_is_updated_and_goes_back(cluster: Cluster, hdfs: Cluster, folder: str, tmp_path: Path) -> None:
    files = {f"d{n % 3}/f{n}": CONTENT[: n * 19_000] for n in range(10)}
    for name, content in files.items():
        (tmp_path / "up" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "up" / name).write_bytes(content)
    # Another block size and another checksum than the copies get.
    theirs = definitions({"dfs.blocksize": "64k", "dfs.checksum.type": "CRC32"})
    hdfs.dfs(*theirs, "put", tmp_path / "up", folder)

    first = cluster.dfs("distcp", f"{hdfs.url}{folder}", folder).stderr.decode()
    files["d1/f4"] = files["d1/f4"][::-1]
    hdfs.dfs("put", "-f", "-", f"{folder}/d1/f4", stdin=files["d1/f4"])
    second = cluster.dfs("distcp", "-update", f"{hdfs.url}{folder}", folder).stderr.decode()
    cluster.dfs("distcp", "-p", folder, f"{hdfs.url}{folder}-back")
    hdfs.hadoop_fs("-get", f"{folder}-back", tmp_path / "down")

    assert "Files Copied=10\n" in first
    assert "Files Copied=1\n" in second
    assert "Files Skipped=9\n" in second
    assert {name: (tmp_path / "down" / name).read_bytes() for name in files} == files
    listing = ["stat", "%n %b %r %o %u %g %a %Y"]
    assert hdfs.dfs(*listing, f"{folder}-back/*/*").stdout == cluster.dfs(*listing, f"{folder}/*/*").stdout


def test_a_file_that_cannot_be_read_fails_by_name(cluster: Cluster, folder: str, tmp_path: Path) -> None:
    provider = {"hadoop.security.key.provider.path": f"jceks://file{tmp_path}/keys.jceks"}
    keys = definitions(provider)
    run(java("org.apache.hadoop.crypto.key.KeyShell", *keys, "create", "key"))
    settings = provider | {"dfs.namenode.ec.system.default.policy": "XOR-2-1-1024k"}
    with Hdfs(tmp_path / "hdfs", settings) as hdfs:
        hdfs.dfs("mkdir", "/encrypted", "/erasure-coded")
        tools = "org.apache.hadoop.hdfs.tools"
        run(java(f"{tools}.CryptoAdmin", "-fs", hdfs.url, "-createZone", "-keyName", "key", "-path", "/encrypted"))
        run(java(f"{tools}.ECAdmin", "-fs", hdfs.url, "-setPolicy", "-path", "/erasure-coded"))
        for kind in ("encrypted", "erasure-coded"):
            hdfs.hadoop_fs(*keys, "-put", "-", f"/{kind}/f", stdin=CONTENT)

            done = cluster.dfs("distcp", "-update", f"{hdfs.url}/{kind}", folder, check=False)

            assert done.returncode != 0
            assert f"cannot copy {hdfs.url}/{kind}/f: /{kind}/f is {kind}" in done.stderr.decode()
            assert cluster.dfs("count", folder).stdout.split()[1] == b"0", "no file is left"
