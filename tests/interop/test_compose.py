"""Runs what `docker-compose.yml` holds without a container engine.

The host and the containers' shared network are two network namespaces, a published port is a proxy between them, and
a volume is a directory.
"""

import json
import os
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

from rig.cache import ROOT
from rig.manual import examples
from rig.network import Network
from rig.process import Argument, Finished, Server, run
from rig.tools import docker_compose


class Compose:
    def __init__(self, network: Network, folder: Path, links: Path) -> None:
        config = run([docker_compose(), "config", "--format", "json"], cwd=ROOT).stdout
        self.services = json.loads(config)["services"]
        self.ports = self.services.pop("network")["ports"]
        self.network, self.folder, self.path = network, folder, f"PATH={links}:{os.environ['PATH']}"
        self.host, self.shared = network.add_machine(), network.add_machine()
        self.nodes: list[Server] = []
        (folder / "passwd").write_text("dfs:x:0:0::/data:/bin/sh\n")

    def volume(self, service: str) -> Path:
        """The service's working directory, with links to the volumes that are mounted within it."""
        own, *others = self.services[service]["volumes"]
        assert f"WORKDIR {own['target']}\n" in (ROOT / "Dockerfile").read_text()
        folder = self.folder / own["source"]
        if not folder.exists():
            folder.mkdir()
            for mount in others:
                (folder / Path(mount["target"]).relative_to(own["target"])).symlink_to(self.folder / mount["source"])
        return folder

    def inside(self, service: str, *words: str) -> list[Argument]:
        """Makes `words`, once on the shared network, run as in a container: in its volume, as the image's user."""
        assert self.services[service]["network_mode"] == "service:network"
        as_dfs = [
            "unshare",
            "--mount",
            "sh",
            "-c",
            'mount --bind "$0" /etc/passwd && exec "$@"',
            self.folder / "passwd",
        ]
        return [*as_dfs, "env", "--chdir", self.volume(service), self.path, *words]

    def up(self) -> None:
        for name in sorted(self.services, key=lambda name: len(self.services[name]["depends_on"])):
            service = self.services[name]
            self.nodes.append(
                self.network.start(name, self.shared.command(*self.inside(name, "dfs", *service["command"])))
            )
            run(self.shared.command(*service["healthcheck"]["test"][1:]), env={"no_proxy": "*"})

    def down(self) -> None:
        while self.nodes:
            process = self.nodes.pop().process
            process.terminate()
            assert process.wait(60) == 0

    def publish(self, *only: int) -> Server:
        ports = [port for port in self.ports if not only or port["target"] in only]
        assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
        mappings = [f"{port['host_ip']}:{port['published']}:{self.shared.ip}:{port['target']}" for port in ports]
        proxy = ROOT / "tests/interop/rig/port_proxy.py"
        return self.network.start("proxy", self.host.command(sys.executable, proxy, *mappings))

    def on_host(self, script: str, check: bool = True) -> Finished:
        """Runs bash on the host, with as much of `docker compose` as the manual uses."""
        in_namenode = shlex.join(map(str, self.inside("namenode")))
        docker = f"""docker() {{
            case "$2 $3" in
                "up --detach") ;;
                "exec -T") nsenter --target {self.shared.pid} --net {in_namenode} "${{@:5}}" ;;
                "cp namenode:"*) cp "{self.volume("namenode")}/${{3#namenode:/data/}}" "$4" ;;
                *) false ;;
            esac
        }}"""
        command = self.host.command("env", self.path, "bash", "-euo", "pipefail", "-c", f"{docker}\n{script}")
        return run(command, cwd=self.folder, env={"no_proxy": "*"}, check=check)


@pytest.fixture
def compose(tmp_path: Path, links: Path) -> Iterator[Compose]:
    with Network(tmp_path) as network:
        yield Compose(network, tmp_path, links)


def test_the_host_reads_and_writes_and_files_survive_down_and_up(compose: Compose) -> None:
    [example] = examples("docs/deploying.md")
    with_token = "export HADOOP_TOKEN_FILE_LOCATION=host.token\n"
    compose.up()
    proxy = compose.publish()
    assert compose.on_host(example.commands + 'echo "$token" > token').stdout.decode() == example.output
    assert b"dfs token create" in compose.on_host("dfs cat /hello", check=False).stderr
    compose.on_host(f"{with_token} seq 500000 > big; dfs put -Ddfs.blocksize=1m big /big")

    compose.down()
    compose.up()
    compose.on_host(f"{with_token} dfs cat /big | cmp - big")
    health = json.loads(compose.on_host(f"{with_token} dfs fsck /big --json").stdout)
    assert (health["blocks"], health["under_replicated"]) == (4, 0)

    proxy.kill()
    compose.publish(9870)
    url = "http://127.0.0.1:9870/webhdfs/v1/web?delegation=$(cat token)"
    compose.on_host(f'curl -fsSL -T big "{url}&op=CREATE" && curl -fsSL "{url}&op=OPEN" | cmp - big')
