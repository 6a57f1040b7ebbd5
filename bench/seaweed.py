"""SeaweedFS as a peer: a master, a volume server for each copy and a filer, on loopback."""

import shutil
from pathlib import Path

from rig.cache import cached
from rig.clusters import Cluster, free_address
from rig.process import eventually, run

PACKAGE = "seaweedfs=4.18"
HOST = "127.0.0.1"


def weed() -> Path:
    def install(folder: Path) -> None:
        if not shutil.which("micromamba"):
            raise RuntimeError("SeaweedFS comes from conda-forge: put micromamba on the PATH, or pass --no-peers")
        run(["micromamba", "create", "--yes", "--prefix", folder / "env", "--channel", "conda-forge", PACKAGE])

    return cached("seaweedfs", PACKAGE, install) / "env/bin/weed"


class Seaweed(Cluster):
    def __init__(self, folder: Path, copies: int = 3) -> None:
        super().__init__(folder)
        # The last digit counts the further copies on other servers of the same rack.
        placement = f"-defaultReplication=00{copies - 1}"
        port, grpc_port = self._start_role("master", "-mdir=.", "-peers=none", "-telemetry=false", placement)
        master = f"-master={HOST}:{port}.{grpc_port}"
        for _ in range(copies):
            self._start_role("volume", master, "-dir=.", "-max=32")
        port, _ = self._start_role("filer", master, "-defaultStoreDir=.", "-localSocket=socket")
        self.address = f"{HOST}:{port}"
        upload = ["curl", "-sf", "--noproxy", "*", "--upload-file", "-", f"{self.url}/ready"]
        try:
            eventually(lambda: run(upload, stdin=b"ready", check=False).returncode == 0)
        except BaseException:
            self.stop()
            raise

    @property
    def url(self) -> str:
        return f"http://{self.address}"

    def _start_role(self, role: str, *options: str) -> tuple[str, str]:
        """Starts it in a folder of its own, and gives its HTTP and gRPC ports."""
        home = self.data / f"{role}{len(self.servers)}"
        home.mkdir()
        port, grpc_port = (free_address(HOST).split(":")[1] for _ in range(2))
        listen = [f"-ip={HOST}", f"-ip.bind={HOST}", f"-port={port}", f"-port.grpc={grpc_port}"]
        # It prints nothing on stdout, where `Server` awaits a line.
        launch = ["sh", "-c", 'cd "$0" && echo ready && exec "$@" >&2', str(home)]
        self._start(home.name, [*launch, weed(), "-logtostderr", role, *listen, *options])
        return port, grpc_port
