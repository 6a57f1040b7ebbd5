"""Running clusters, dfs or Apache HDFS, on free loopback ports."""

import json
import shutil
import socket
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self
from xml.etree import ElementTree

from rig.cache import DFS_BIN
from rig.java import SHORT_LIVED, SOURCES, java
from rig.process import Argument, Finished, Server, run

Settings = Mapping[str, str]


class Cluster:
    """What a client needs to know of a cluster. Leaving a `with` block kills it and deletes its data."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.data = folder / "data"
        self.conf_dir = folder / "conf"
        self.servers: list[Server] = []
        self.address = ""
        self.http_address = ""
        self.data.mkdir(parents=True)

    @property
    def url(self) -> str:
        return f"hdfs://{self.address}"

    def env(self, user: str | None = None) -> dict[str, str]:
        """The variables that make this the default cluster of any client, acting as `user`."""
        return {"HADOOP_CONF_DIR": str(self.conf_dir)} | ({"HADOOP_USER_NAME": user} if user else {})

    def dfs(self, *args: Argument, user: str | None = None, stdin: bytes = b"", check: bool = True) -> Finished:
        """Runs our binary against this cluster."""
        return run([DFS_BIN, *args], env=self.env(user), stdin=stdin, check=check)

    def hadoop_fs(self, *args: Argument, user: str | None = None, stdin: bytes = b"", check: bool = True) -> Finished:
        """Runs Hadoop's own shell against this cluster."""
        command = java("org.apache.hadoop.fs.FsShell", "-fs", self.url, *args)
        return run(command, env=self.env(user), stdin=stdin, check=check)

    def _start(self, name: str, command: Sequence[Argument]) -> Server:
        try:
            self.servers.append(Server(command, self.folder / f"{name}.log"))
        except BaseException:
            self.stop()
            raise
        return self.servers[-1]

    def _announce(self, url: str, http_address: str | None = None) -> None:
        self.address = url.removeprefix("hdfs://")
        self.http_address = http_address or self.address
        site = ElementTree.Element("configuration")
        default_fs = ElementTree.SubElement(site, "property")
        ElementTree.SubElement(default_fs, "name").text = "fs.defaultFS"
        ElementTree.SubElement(default_fs, "value").text = self.url
        self.conf_dir.mkdir()
        ElementTree.ElementTree(site).write(self.conf_dir / "core-site.xml")

    def stop(self) -> None:
        for server in self.servers:
            server.kill()
        shutil.rmtree(self.data, ignore_errors=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def definitions(settings: Settings | None) -> list[str]:
    """`settings` as the `-D` arguments that both dfs and Hadoop's tools take."""
    return [word for key, value in (settings or {}).items() for word in ("-D", f"{key}={value}")]


class Dfs(Cluster):
    """`dfs cluster`: every node in one process."""

    def __init__(
        self, folder: Path, settings: Settings | None = None, datanodes: int = 3, flags: Sequence[Argument] = ()
    ) -> None:
        super().__init__(folder)
        options: list[Argument] = ["--dir", self.data, "--listen", "127.0.0.1:0", "--datanodes", str(datanodes)]
        self._flags = [*flags, *definitions(settings)]
        self._announce(self._start("cluster", [DFS_BIN, "cluster", *options, *self._flags]).ready)

    def restart(self) -> None:
        """`kill -9`, and a new start on the same directory and address."""
        self.servers.pop().kill()
        options: list[Argument] = ["--dir", self.data, "--listen", self.address, *self._flags]
        self._start("cluster", [DFS_BIN, "cluster", *options])


class DfsNodes(Cluster):
    """dfs with a process for each node, so that one can be killed. `datanodes` is keyed by address."""

    def __init__(self, folder: Path, settings: Settings | None = None, datanodes: int = 3) -> None:
        super().__init__(folder)
        self._settings = settings or {}
        self.datanodes: dict[str, Server] = {}
        self._announce(self._start_node("namenode", "namenode").ready)
        for _ in range(datanodes):
            self.add_datanode()

    def _start_node(self, role: str, name: str, *more: str, listen: str = "127.0.0.1:0") -> Server:
        options: list[Argument] = ["--dir", self.data / name, "--listen", listen]
        return self._start(name, [DFS_BIN, role, *options, *definitions(self._settings), *more])

    def start_namenode_again(self) -> None:
        """Puts a new process, on the same directory and address, in the place of the one that has ended."""
        self._start_node("namenode", "namenode", listen=self.address)
        self.servers[0] = self.servers.pop()

    def add_datanode(self, settings: Settings | None = None) -> str:
        """Starts the next datanode, in `data/datanodeN` and with settings of its own, and gives its address."""
        name = f"datanode{len(self.datanodes)}"
        server = self._start_node("datanode", name, "--namenode", self.address, *definitions(settings))
        self.datanodes[server.ready] = server
        return server.ready


class DfsGroup(Cluster):
    """Three namenodes, keyed by address, and their datanodes. Clients get the settings of `client-config`."""

    def __init__(self, folder: Path, settings: Settings | None = None, datanodes: int = 3) -> None:
        super().__init__(folder)
        self._options = definitions(settings)
        self.peers = [free_address(f"127.0.1.{number}") for number in (1, 2, 3)]
        self.namenodes: dict[str, Server] = {}
        for address in self.peers:
            self.start_namenode(address)
        everyone = ",".join(self.peers)
        for name in (f"datanode{number}" for number in range(datanodes)):
            options: list[Argument] = ["--dir", self.data / name, "--listen", "127.0.0.1:0", "--namenode", everyone]
            self._start(name, [DFS_BIN, "datanode", *options, *self._options])
        self.address = "dfs"
        self.conf_dir.mkdir()
        site = self.dfs("admin", "client-config", "-fs", f"hdfs://{everyone}").stdout
        (self.conf_dir / "core-site.xml").write_bytes(site)

    def start_namenode(self, address: str) -> None:
        """Starts it for the first time, or again."""
        name = f"namenode{self.peers.index(address)}"
        options: list[Argument] = ["--dir", self.data / name, "--listen", address, "--peers", ",".join(self.peers)]
        self.namenodes[address] = self._start(name, [DFS_BIN, "namenode", *options, *self._options])

    def standing(self) -> tuple[int, str]:
        """The term, and the address of its leader."""
        report = json.loads(self.dfs("admin", "namenode", "list", "--json").stdout)
        return report["term"], next(node["address"] for node in report["namenodes"] if node["state"] == "leader")


def free_address(host: str) -> str:
    with socket.create_server((host, 0)) as probe:
        return f"{host}:{probe.getsockname()[1]}"


class Hdfs(Cluster):
    """Apache HDFS: its minicluster, which is the real servers in one JVM."""

    def __init__(
        self, folder: Path, settings: Settings | None = None, datanodes: int = 3, flags: Sequence[str] = SHORT_LIVED
    ) -> None:
        super().__init__(folder)
        args: list[Argument] = [*definitions(settings), self.data, str(datanodes)]
        command = java(
            "MiniCluster", *args, sources=[SOURCES / "cluster"], flags=[*flags, f"-Dhadoop.log.dir={folder}"]
        )
        self._announce(*self._start("hdfs", command).ready.split())

    @contextmanager
    def not_syncing(self) -> Iterator[None]:
        """For a cluster that syncs on close: the same warm datanodes, as if `dfs.datanode.synconclose` were false."""
        self.servers[0].ask("false")
        try:
            yield
        finally:
            self.servers[0].ask("true")
