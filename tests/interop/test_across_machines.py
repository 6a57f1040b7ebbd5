"""A namenode, three datanodes and a client, each in a network namespace of its own, with tokens and TLS."""

import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest

from rig.cache import DFS_BIN
from rig.java import SHORT_LIVED, java
from rig.network import Machine, Network
from rig.process import Argument, Finished, run

pytestmark = pytest.mark.xdist_group("machines")

NAMENODE = "10.0.0.1:8020"
HOME = f"hdfs://{NAMENODE}/user/alice"
TEXT = "".join(f"word{n % 97} word{n % 13}\n" for n in range(40_000))
HOW_TO_GET_IN = b"dfs token create"

SPARK = """
import os, sys
from pathlib import Path
from rig.spark import spark_session

scratch, options, home = sys.argv[1:]
with spark_session(Path(scratch), options, os.environ["HADOOP_TOKEN_FILE_LOCATION"]) as spark:
    spark.read.text(f"{home}/text").write.parquet(f"{home}/table")
    print(spark.read.parquet(f"{home}/table").count())
    # A user that holds no token gets a filesystem of its own.
    hadoop = spark._jvm.org.apache.hadoop
    try:
        hadoop.fs.FileSystem.get(spark._jvm.java.net.URI(home), hadoop.conf.Configuration(), "alice").getStatus()
    except Exception as refusal:
        print(refusal)
"""
PYTHON_CLIENTS = """
import sys
import hdfs, hdfs_native

address, token = sys.argv[1:]
native = hdfs_native.Client(f"hdfs://{address}", {"hadoop.security.authentication": "token"})
with native.create("/user/alice/native") as file:
    file.write(b"by hdfs-native")
web = hdfs.TokenClient(f"http://{address}", token)
web.write("/user/alice/web", b"by WebHDFS")
with web.read("/user/alice/native") as reader:
    print(reader.read().decode(), end=" ")
print(native.read("/user/alice/web").read().decode(), web.status("/user/alice/web")["owner"])
"""


@dataclass
class Site:
    """The cluster as alice has it, on a machine that runs no node."""

    client: Machine
    folder: Path
    token: str

    def run(self, *command: Argument, token: bool = True, tls: bool = False, check: bool = True) -> Finished:
        env = {"DFS_URL": f"hdfs://{NAMENODE}", "PYTHONPATH": str(Path(__file__).parent), "no_proxy": "*"}
        env |= {"HADOOP_TOKEN_FILE_LOCATION": str(self.folder / "alice.token")} if token else {}
        env |= {"DFS_TLS_CA": str(self.folder / "node.pem")} if tls else {}
        return run(self.client.command(*command), env=env, cwd=self.folder, check=check)


@pytest.fixture(scope="module")
def site(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Site]:
    folder = tmp_path_factory.mktemp("machines")
    certificate, key = folder / "node.pem", folder / "node.key"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=dfs -addext subjectAltName=IP:10.0.0.1"
    run(["openssl", *request.split(), "-out", certificate, "-keyout", key])
    # The namespaces have one uid, so a worker cannot give alice's tasks another.
    common: list[Argument] = ["--tls-cert", certificate, "--tls-key", key, "-Ddfs.jobs.trusted=true"]
    with Network(folder) as network:
        namenode = network.add_machine()
        start = namenode.command(DFS_BIN, "namenode", "--dir", folder / "namenode", "--listen", "0.0.0.0:8020")
        network.start("namenode", [*start, *common])
        joining: list[Argument] = ["--namenode", NAMENODE, "--secret-file", folder / "namenode/secret", *common]
        for name in ("one", "two", "three"):
            start = network.add_machine().command(DFS_BIN, "datanode", "--dir", folder / name, "--slots", "1")
            network.start(name, [*start, "--listen", "0.0.0.0:9866", *joining])

        run(namenode.command(DFS_BIN, "mkdir", "-p", "/user/alice"))
        run(namenode.command(DFS_BIN, "chown", "alice", "/user/alice"))
        made = run(namenode.command(DFS_BIN, "token", "create", "alice", "--jobs", "--out", folder / "alice.token"))
        ready = Site(network.add_machine(), folder, made.stdout.decode().strip())
        (folder / "text").write_text(TEXT)
        ready.run(DFS_BIN, "put", "-Ddfs.blocksize=128k", "text", HOME)
        yield ready


def test_wordcount_runs_as_the_tokens_owner(site: Site) -> None:
    site.run(DFS_BIN, "job", "run", "wordcount", "--reducers", "3", "text", "counts", tls=True)
    lines = site.run(DFS_BIN, "cat", "counts/part-*", tls=True).stdout.decode().splitlines()
    assert {word: int(count) for word, count in map(str.split, lines)} == Counter(TEXT.split())
    assert site.run(DFS_BIN, "stat", "%u %r", "counts/part-r-00000").stdout == b"alice 3\n"


def test_every_client_is_refused_without_a_token_and_told_how_to_get_one(site: Site) -> None:
    commands: list[list[Argument]] = [
        [DFS_BIN, "cat", f"{HOME}/text"],
        [DFS_BIN, "job", "run", "wordcount", f"{HOME}/text", "/out"],
        [DFS_BIN, "admin", "report"],
        [DFS_BIN, "token", "create", "root", "--out", "stolen"],
        ["curl", "--fail-with-body", f"http://{NAMENODE}/webhdfs/v1/?op=LISTSTATUS&user.name=root"],
        java("org.apache.hadoop.fs.FsShell", "-cat", f"{HOME}/text"),
    ]
    for command in commands:
        done = site.run(*command, token=False, check=False)
        assert done.returncode != 0, command
        assert HOW_TO_GET_IN in done.stdout + done.stderr, command
    intruder = ["datanode", "--dir", "intruder", "--listen", "0.0.0.0:0", "--namenode", NAMENODE]
    assert b"--secret-file" in site.run(DFS_BIN, *intruder, check=False).stderr


def test_spark_reads_and_writes_with_a_token_and_not_without(site: Site, tmp_path: Path) -> None:
    printed = site.run(sys.executable, "-c", SPARK, tmp_path, " ".join(SHORT_LIVED), HOME).stdout
    assert printed.startswith(b"40000\n")
    assert HOW_TO_GET_IN in printed


def test_javas_shell_copies_between_rpc_and_webhdfs_over_tls(site: Site) -> None:
    store = ["-keystore", "trusted.p12", "-storepass", "unused"]
    site.run("keytool", "-importcert", "-noprompt", "-file", "node.pem", *store)
    flags = [*SHORT_LIVED, "-Djavax.net.ssl.trustStore=trusted.p12", "-Djavax.net.ssl.trustStorePassword=unused"]
    sources = [f"{HOME}/text", f"webhdfs://{NAMENODE}/user/alice/text"]
    for number, source in enumerate(sources):
        target = f"swebhdfs://{NAMENODE}/user/alice/copy{number}"
        site.run(*java("org.apache.hadoop.fs.FsShell", "-cp", source, target, flags=flags))
    assert site.run(DFS_BIN, "cat", "copy*").stdout.decode() == 2 * TEXT


def test_hdfs_native_and_a_webhdfs_client_carry_the_token(site: Site) -> None:
    printed = site.run(sys.executable, "-c", PYTHON_CLIENTS, NAMENODE, site.token).stdout
    assert printed == b"by hdfs-native by WebHDFS alice\n"
