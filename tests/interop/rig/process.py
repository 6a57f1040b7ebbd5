"""Runs commands and servers, and says what went wrong when they fail."""

import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

Argument = str | Path
Finished = subprocess.CompletedProcess[bytes]

# A developer's own Hadoop settings must not steer a test to their cluster.
FOREIGN_PREFIXES = ("HADOOP_", "HDFS_", "SPARK_", "DFS_URL", "DFS_TLS_CA")


def environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """This process's environment, without what would name another cluster, plus `extra`."""
    own = {key: value for key, value in os.environ.items() if not key.startswith(FOREIGN_PREFIXES)}
    return {**own, "LC_ALL": "C.UTF-8", **(extra or {})}


def run(
    command: Sequence[Argument],
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    stdin: bytes = b"",
    check: bool = True,
    timeout: float = 300,
) -> Finished:
    """Runs `command` to its end. With `check`, a failure raises with the end of its output."""
    done = subprocess.run(
        command, env=environment(env), cwd=cwd, input=stdin, capture_output=True, timeout=timeout, check=False
    )
    if check and done.returncode != 0:
        words = " ".join(str(word)[:100] for word in command)
        said = (done.stdout[-2000:] + done.stderr[-4000:]).decode(errors="replace")
        raise RuntimeError(f"exit {done.returncode} from {words}\n{said}")
    return done


def eventually(condition: Callable[[], object], timeout: float = 60) -> None:
    """Waits until `condition` holds."""
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"the condition did not hold within {timeout} s")
        time.sleep(0.05)


class Server:
    """A process that prints `ready ...` once it serves. Its stderr goes to `log`."""

    def __init__(self, command: Sequence[Argument], log: Path, env: Mapping[str, str] | None = None) -> None:
        self.log = log
        self._unread = bytearray()
        with log.open("ab") as stderr:
            self.process = subprocess.Popen(
                command,
                env=environment(env),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                bufsize=0,
                start_new_session=True,
            )
        try:
            self.ready = self.read_line().removeprefix("ready ")
        except BaseException:
            self.kill()
            raise

    def read_line(self, timeout: float = 300) -> str:
        """The next line of stdout."""
        stdout = self.process.stdout
        assert stdout is not None
        while b"\n" not in self._unread:
            more = stdout.read(1 << 16) if select.select([stdout], [], [], timeout)[0] else b""
            if not more:
                said = self.log.read_text(errors="replace")[-4000:]
                raise RuntimeError(f"no answer; the end of {self.log} is:\n{said}")
            self._unread += more
        line, _, self._unread = self._unread.partition(b"\n")
        return line.decode()

    def ask(self, line: str) -> str:
        """Writes one line to stdin and returns the line that answers it."""
        assert self.process.stdin is not None
        self.process.stdin.write(f"{line}\n".encode())
        return self.read_line()

    def kill(self) -> None:
        """`kill -9` for the process and its children."""
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.communicate()
