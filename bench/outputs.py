"""Checks that two engines gave the same answer."""

import zlib
from collections.abc import Iterable
from pathlib import Path

import duckdb

from bench.measure import MIB

# Reads a file as one column of whole lines.
WHOLE_LINES = "columns = {'line': 'VARCHAR'}, delim = e'\\x01', quote = '', header = false, auto_detect = false"


def data_files(folder: Path) -> list[Path]:
    """The files that a following job would read, in order."""
    return sorted(file for file in folder.rglob("[!_.]*") if file.is_file())


def of_bytes(files: Iterable[Path]) -> str:
    """A fingerprint of the files' contents, one after another."""
    length = crc = 0
    for file in files:
        with file.open("rb") as reader:
            while chunk := reader.read(MIB):
                length += len(chunk)
                crc = zlib.crc32(chunk, crc)
    return f"{length} bytes, CRC {crc:08x}"


def of_lines(files: Iterable[Path]) -> str:
    """A fingerprint of the files' lines, in whatever order."""
    query = f"SELECT count(*), sum(hash(line)) FROM read_csv(?, {WHOLE_LINES})"
    ((count, total),) = duckdb.execute(query, [[str(file) for file in files]]).fetchall()
    return f"{count} lines, hash {total}"


def require_agreement(fingerprints: dict[str, str]) -> None:
    if len(set(fingerprints.values())) > 1:
        raise RuntimeError(f"the outputs differ: {fingerprints}")
    if any(fingerprint.startswith("0 ") for fingerprint in fingerprints.values()):
        raise RuntimeError("the output is empty")
