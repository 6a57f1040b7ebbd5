"""Machines on a private network: each a network namespace, joined by a bridge. Nothing touches the host's network."""

from pathlib import Path
from typing import Self

from rig.process import Argument, Server, run

# A namespace lasts while this process does, which is until its stdin closes.
HOLD = ("sh", "-c", "echo ready; exec cat")


class Machine:
    def __init__(self, holder: Server, ip: str) -> None:
        self.pid = holder.process.pid
        self.ip = ip

    def command(self, *words: Argument) -> list[Argument]:
        """The command that runs `words` here."""
        return ["nsenter", "--target", str(self.pid), "--user", "--net", "--preserve-credentials", *words]

    def configure(self, *lines: str) -> None:
        run(self.command("ip", "-batch", "-"), stdin="\n".join(lines).encode())


class Network:
    """Leaving a `with` block kills all that was started on it. It needs no privileges, only user namespaces."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.processes: list[Server] = []
        self.switch = Machine(self.start("switch", ["unshare", "--map-root-user", "--net", *HOLD]), "")
        self.switch.configure("link add switch up type bridge")
        self.machines = 0

    def start(self, name: str, command: list[Argument]) -> Server:
        self.processes.append(Server(command, self.folder / f"{name}.log"))
        return self.processes[-1]

    def add_machine(self) -> Machine:
        self.machines += 1
        holder = self.start("machine", self.switch.command("unshare", "--net", *HOLD))
        machine = Machine(holder, f"10.0.0.{self.machines}")
        self.switch.configure(f"link add port{self.machines} up master switch type veth peer eth0 netns {machine.pid}")
        machine.configure("link set lo up", f"address add {machine.ip}/24 dev eth0", "link set eth0 up")
        return machine

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in reversed(self.processes):
            process.kill()
