"""The checks of `tests/interop/lint` that need the rig: javac's warnings and shellcheck's."""

from rig.cache import ROOT
from rig.java import compiled
from rig.process import run

FOLDERS = (ROOT / "tests/interop", ROOT / "bench")

if __name__ == "__main__":
    compiled(*FOLDERS)
    files = (file for folder in (*FOLDERS, ROOT / "deploy") for file in folder.rglob("*") if file.is_file())
    run(["shellcheck", *(file for file in files if file.read_bytes().startswith(b"#!/usr/bin/env bash"))])
