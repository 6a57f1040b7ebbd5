"""Clocks, and what /proc tells of a server's CPU and memory."""

import os
import re
import statistics
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from rig.process import Server

MIB = 1 << 20
GIB = 1 << 30


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def median_seconds(action: Callable[[], object], runs: int, reset: Callable[[], object] = lambda: None) -> float:
    """`reset` comes before each run and is not timed. Nor is the write-back of what ran earlier."""
    times = []
    for _ in range(runs):
        reset()
        os.sync()
        times.append(seconds(action))
    return statistics.median(times)


def _stat(pid: int) -> list[str]:
    """The fields of /proc/PID/stat, from the third on."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def cpu_seconds(server: Server) -> float:
    user, system = _stat(server.process.pid)[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def wait_until_idle(server: Server) -> None:
    """Lets a server finish its background work, such as deleting blocks. Gives up after 5 s."""
    for _ in range(100):
        before = cpu_seconds(server)
        time.sleep(0.05)
        if cpu_seconds(server) == before:
            return


def peak_memory(pid: int) -> int:
    """The largest resident size that the process has had."""
    found = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 if found else 0


def largest_child(server: Server, action: Callable[[], object]) -> int:
    """The peak memory of the largest process that `server` has as a child during `action`, sampled every 5 ms."""
    peak = 0
    done = threading.Event()

    def sample() -> None:
        nonlocal peak
        while not done.wait(0.005):
            for pid in (int(entry.name) for entry in Path("/proc").iterdir() if entry.name.isdigit()):
                with suppress(OSError):  # It has ended.
                    if int(_stat(pid)[1]) == server.process.pid:
                        peak = max(peak, peak_memory(pid))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        action()
    finally:
        done.set()
        sampler.join()
    return peak
