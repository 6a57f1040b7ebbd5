"""Where the project, its binary and everything installed for testing it lie."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
CACHE = Path(os.environ.get("DFS_CACHE", ROOT / "target/interop")).resolve()
DFS_BIN = Path(os.environ.get("DFS_BIN", ROOT / "target/release/dfs")).resolve()
EXAMPLES = DFS_BIN.parent / "examples"


def cached(name: str, key: str, make: Callable[[Path], object]) -> Path:
    """The folder that `make` fills, once for each `key`. An interrupted `make` is done again."""
    folder = CACHE / f"{name}-{hashlib.sha256(key.encode()).hexdigest()[:12]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".done").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            (folder / ".done").touch()
    return folder
