"""The machine itself: what it is, and how fast it moves bytes with no dfs in the way."""

import ctypes
import os
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.measure import GIB, LIBC, MIB, median_seconds
from rig.cache import CACHE
from rig.process import run

WRITE_BACK_EVERY = 8 * MIB
SYNC_FILE_RANGE_WRITE = 2


def describe() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / GIB
    filesystem = run(["df", "--output=fstype", CACHE]).stdout.decode().split()[-1]
    cores = len(os.sched_getaffinity(0))
    tcp = Path("/proc/sys/net/ipv4/tcp_congestion_control").read_text().strip()
    processor = model[1] if model else os.uname().machine
    return f"{cores} cores ({processor}), {memory:.0f} GiB of memory, {filesystem}, TCP {tcp}"


@dataclass(frozen=True)
class Limits:
    """Seconds for a MiB: written and synced in three copies, and sent over loopback."""

    write: float
    send: float


def limits(source: Path, folder: Path, runs: int) -> Limits:
    copies = [folder / f"copy{n}" for n in range(3)]

    def clear() -> None:
        for copy in copies:
            copy.unlink(missing_ok=True)

    send_over_loopback(source)  # This brings it into the page cache.
    # Reusing the page cache's pages is the faster on some machines, and the slower on others.
    write = min(median_seconds(partial(write_and_sync, source, copies, cached), runs, clear) for cached in (1, 3))
    clear()
    send = median_seconds(lambda: send_over_loopback(source), runs)
    mib = source.stat().st_size / MIB
    return Limits(write / mib, send / mib)


def write_and_sync(source: Path, targets: list[Path], cached: int) -> None:
    """Copies `source` to all `targets` at once, starting write-back as it goes, with one fsync at each one's end.

    Only the first `cached` of them stay in the page cache.
    """
    start_write_back = LIBC.sync_file_range
    start_write_back.argtypes = [ctypes.c_int, ctypes.c_int64, ctypes.c_int64, ctypes.c_uint]

    def copy(target: Path) -> None:
        chunk = memoryview(bytearray(MIB))
        with source.open("rb", buffering=0) as reader, target.open("wb") as writer:
            while length := reader.readinto(chunk):
                writer.write(chunk[:length])
                if writer.tell() % WRITE_BACK_EVERY == 0:
                    start_write_back(writer.fileno(), 0, 0, SYNC_FILE_RANGE_WRITE)
                    if target not in targets[:cached]:
                        os.posix_fadvise(writer.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            writer.flush()
            os.fsync(writer.fileno())

    with ThreadPoolExecutor(len(targets)) as pool:
        list(pool.map(copy, targets))


def _unpaced_socket() -> socket.socket:
    """Like dfs's on loopback. A default such as BBR would pace it, to as little as half the speed."""
    unpaced = socket.socket()
    unpaced.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"reno")
    return unpaced


def send_over_loopback(source: Path) -> None:
    """Sends `source` by `sendfile` to a thread that discards it."""

    def send(address: tuple[str, int]) -> None:
        with _unpaced_socket() as connection, source.open("rb") as file:
            connection.connect(address)
            connection.sendfile(file)

    with _unpaced_socket() as listener, ThreadPoolExecutor(1) as pool:
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        sent = pool.submit(send, listener.getsockname())
        chunk = bytearray(MIB)
        with listener.accept()[0] as connection:
            while connection.recv_into(chunk):
                pass
        sent.result()
