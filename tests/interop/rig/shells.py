"""Our shell and Hadoop's, behind one signature."""

from base64 import b64decode
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from rig.clusters import Cluster, Settings, definitions
from rig.java import SOURCES, java
from rig.process import Argument, Server, run


class Answer(NamedTuple):
    code: int
    stdout: bytes
    stderr: bytes


# Takes the words after `hdfs`: a tool such as "dfs" or "dfsadmin", and then its command.
Shell = Callable[[Sequence[str]], Answer]


def our_shell(cluster: Cluster, settings: Settings, links: Path) -> Shell:
    def ask(words: Sequence[str]) -> Answer:
        done = run([links / "hdfs", words[0], *definitions(settings), *words[1:]], env=cluster.env(), check=False)
        return Answer(done.returncode, done.stdout, done.stderr)

    return ask


class Hadoop:
    """Hadoop's `hdfs` command, in one JVM for any number of clusters and settings."""

    def __init__(self, log: Path) -> None:
        self.jvm = Server(java("ToolServer", sources=[SOURCES / "tools"]), log)

    def shell(self, cluster: Cluster, settings: Settings | None = None) -> Shell:
        # Without `-fs`, a command that names no cluster would act on this machine's own disk.
        options = "\0".join(["-fs", cluster.url, *definitions(settings)])

        def ask(words: Sequence[str]) -> Answer:
            code, stdout, stderr = self.jvm.ask(options + "\1" + "\0".join(words)).split(",")
            return Answer(int(code), b64decode(stdout), b64decode(stderr))

        return ask

    def fs(self, cluster: Cluster, *args: Argument, settings: Settings | None = None) -> bytes:
        """What `hdfs dfs` prints. A failure raises."""
        answer = self.shell(cluster, settings)(["dfs", *map(str, args)])
        if answer.code != 0:
            raise RuntimeError(f"exit {answer.code} from {args}\n{answer.stderr.decode(errors='replace')}")
        return answer.stdout
