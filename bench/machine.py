"""The machine itself: what it is, and how fast it moves bytes with no dfs in the way."""

import ctypes
import os
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.measure import GIB, MIB
from rig.cache import CACHE
from rig.process import run

WRITE_BACK_EVERY = 8 * MIB
SYNC_FILE_RANGE_WRITE = 2


def describe() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / GIB
    filesystem = run(["df", "--output=fstype", CACHE]).stdout.decode().split()[-1]
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores ({model[1] if model else os.uname().machine}), {memory:.0f} GiB of memory, {filesystem}"


def write_and_sync(source: Path, targets: list[Path]) -> None:
    """Copies `source` to all `targets` at once, starting write-back as it goes, with one fsync at each one's end."""
    start_write_back = ctypes.CDLL(None).sync_file_range
    start_write_back.argtypes = [ctypes.c_int, ctypes.c_int64, ctypes.c_int64, ctypes.c_uint]

    def copy(target: Path) -> None:
        chunk = memoryview(bytearray(MIB))
        with source.open("rb", buffering=0) as reader, target.open("wb") as writer:
            while length := reader.readinto(chunk):
                writer.write(chunk[:length])
                if writer.tell() % WRITE_BACK_EVERY == 0:
                    start_write_back(writer.fileno(), 0, 0, SYNC_FILE_RANGE_WRITE)
            writer.flush()
            os.fsync(writer.fileno())

    with ThreadPoolExecutor(len(targets)) as pool:
        list(pool.map(copy, targets))


def send_over_loopback(source: Path) -> None:
    """Sends `source` by `sendfile` to a thread that discards it."""

    def send(address: tuple[str, int]) -> None:
        with socket.create_connection(address) as connection, source.open("rb") as file:
            connection.sendfile(file)

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        sent = pool.submit(send, listener.getsockname())
        chunk = bytearray(MIB)
        with listener.accept()[0] as connection:
            while connection.recv_into(chunk):
                pass
        sent.result()
