"""Programs that check our deployment files, unpacked into the cache so that they install no service."""

from pathlib import Path

from rig.cache import cached
from rig.process import run


def promtool() -> Path:
    def unpack(folder: Path) -> None:
        run(["apt-get", "download", "prometheus"], cwd=folder)
        run(["dpkg-deb", "--extract", next(folder.glob("*.deb")), folder])

    return cached("prometheus", "debian", unpack) / "usr/bin/promtool"


def docker_compose() -> Path:
    def install(folder: Path) -> None:
        run(["micromamba", "create", "--yes", "--prefix", folder / "env", "-c", "conda-forge", "docker-compose"])

    return cached("compose", "conda-forge", install) / "env/bin/docker-compose"
