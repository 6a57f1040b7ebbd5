"""Our shell and Hadoop's, behind one signature."""

from base64 import b64decode
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from rig.clusters import Cluster, Settings, definitions
from rig.java import java
from rig.process import Server, run


class Answer(NamedTuple):
    code: int
    stdout: bytes
    stderr: bytes


# Takes the words after `hdfs`: "dfs" or "dfsadmin", and then the command.
Shell = Callable[[Sequence[str]], Answer]


def our_shell(cluster: Cluster, settings: Settings, links: Path) -> Shell:
    def ask(words: Sequence[str]) -> Answer:
        done = run([links / "hdfs", words[0], *definitions(settings), *words[1:]], env=cluster.env(), check=False)
        return Answer(done.returncode, done.stdout, done.stderr)

    return ask


@contextmanager
def hadoops_shell(cluster: Cluster, settings: Settings) -> Iterator[Shell]:
    # Without `-fs`, a command that names no cluster would act on this machine's own disk.
    command = java("ShellServer", "-fs", cluster.url, *definitions(settings), sources=[Path(__file__).parent / "java"])
    server = Server(command, cluster.folder / "shell.log")

    def ask(words: Sequence[str]) -> Answer:
        code, stdout, stderr = server.ask("\0".join(words)).split(",")
        return Answer(int(code), b64decode(stdout), b64decode(stderr))

    try:
        yield ask
    finally:
        server.kill()
