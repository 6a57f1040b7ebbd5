"""Clocks, and what /proc tells of a server's CPU and memory."""

import ctypes
import os
import re
import statistics
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rig.process import Server

MIB = 1 << 20
GIB = 1 << 30
LIBC = ctypes.CDLL(None)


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


def cpu_seconds(*servers: Server) -> float:
    """From each process's CPU clock, which is exact where /proc counts ticks of 10 ms."""
    total = 0.0
    for server in servers:
        clock = ctypes.c_int()
        if error := LIBC.clock_getcpuclockid(server.process.pid, ctypes.byref(clock)):
            raise OSError(error, os.strerror(error))
        total += time.clock_gettime(clock.value)
    return total


def wait_until_idle(*servers: Server) -> None:
    """Lets servers finish their background work, such as deleting blocks. Gives up after 5 s."""
    for _ in range(100):
        before = cpu_seconds(*servers)
        time.sleep(0.05)
        if cpu_seconds(*servers) - before < 0.002:
            return


def _status_bytes(pid: int, field: str) -> int:
    found = re.search(rf"{field}:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 if found else 0


def resident_memory(pid: int) -> int:
    return _status_bytes(pid, "VmRSS")


def peak_memory(pid: int) -> int:
    """The largest resident size that the process has had."""
    return _status_bytes(pid, "VmHWM")


def open_sockets(pid: int) -> int:
    return sum(file.is_socket() for file in Path(f"/proc/{pid}/fd").iterdir())


def _programs_of(parent: int) -> list[int]:
    """Its children, but for those that have yet to `exec` and so still show its memory."""
    threads = Path(f"/proc/{parent}/task").iterdir()
    children = [int(pid) for thread in threads for pid in (thread / "children").read_text().split()]
    command = Path(f"/proc/{parent}/cmdline").read_bytes()
    return [pid for pid in children if Path(f"/proc/{pid}/cmdline").read_bytes() != command]


@dataclass(frozen=True)
class Footprint:
    seconds: float
    peak_memory: int


def footprint_of_tasks(server: Server, action: Callable[[], object]) -> Footprint:
    """The time of `action`, and the peak memory of the largest child that `server` has meanwhile, seen every 20 ms."""
    peak = 0
    done = threading.Event()

    def sample() -> None:
        nonlocal peak
        while not done.wait(0.02):
            with suppress(OSError):  # One has ended.
                peak = max([peak, *map(peak_memory, _programs_of(server.process.pid))])

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        taken = seconds(action)
    finally:
        done.set()
        sampler.join()
    return Footprint(taken, peak)
