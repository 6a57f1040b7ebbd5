"""Hadoop's jars, and our Java programs compiled against them."""

import functools
import zipfile
from collections.abc import Sequence
from pathlib import Path

from rig.cache import CACHE, ROOT, cached
from rig.process import Argument, run

SOURCES = ROOT / "tests/interop/java"
RESOLVER = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:build-classpath"

# For runs of a few seconds, where the optimising compiler costs more than it gains.
SHORT_LIVED = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
# For long runs: the collector that takes the least CPU.
THROUGHPUT = ("-XX:+UseParallelGC",)


@functools.cache
def _resolved() -> list[str]:
    pom = SOURCES / "pom.xml"

    def resolve(folder: Path) -> None:
        options = [f"-Dmaven.repo.local={CACHE / 'maven'}", f"-Dmdep.outputFile={folder / 'classpath'}"]
        run(["mvn", "--batch-mode", "--quiet", "--file", pom, *options, RESOLVER], timeout=1800)

    return (cached("jars", pom.read_text(), resolve) / "classpath").read_text().strip().split(":")


def jars() -> list[str]:
    """Hadoop's client, server and test jars, with their dependencies."""
    return [jar for jar in _resolved() if not jar.endswith("-test-sources.jar")]


def jar_of(name: str) -> str:
    """The one jar whose file name holds `name`."""
    (jar,) = (jar for jar in _resolved() if name in Path(jar).name)
    return jar


def hadoop_test_resources() -> Path:
    """A folder with the data of HDFS's own tests: `testHDFSConf.xml`, `data15bytes`, `contract/hdfs.xml`..."""
    jar = jar_of("-test-sources")

    def unpack(folder: Path) -> None:
        with zipfile.ZipFile(jar) as archive:
            archive.extractall(folder, [name for name in archive.namelist() if not name.startswith("org/")])

    return cached("hadoop-resources", Path(jar).name, unpack)


@functools.cache
def compiled(*sources: Path) -> Path:
    """The classes of every Java file in the folders `sources`. A warning is an error."""
    files = sorted(file for folder in sources for file in folder.rglob("*.java"))

    def compile_into(folder: Path) -> None:
        # -path and -classfile warn about Hadoop's jars, not about our sources.
        lint = ["-Xlint:all,-path,-classfile", "-Werror", "-proc:none", "--release", "25"]
        run(["javac", *(f"-J{flag}" for flag in SHORT_LIVED), *lint, "-cp", ":".join(jars()), "-d", folder, *files])

    return cached("classes", "".join([*jars(), *(file.read_text() for file in files)]), compile_into)


def local_runner(scratch: Path) -> dict[str, str]:
    """Settings for Hadoop's local job runner, which keeps its files under `scratch`."""
    return {
        "hadoop.tmp.dir": str(scratch),
        "mapreduce.jobtracker.staging.root.dir": str(scratch),
        # The client would otherwise notice the end up to 5 s late.
        "mapreduce.client.completion.pollinterval": "20",
        "mapreduce.client.progressmonitor.pollinterval": "20",
    }


def java(
    main: str, *args: Argument, sources: Sequence[Path] = (), flags: Sequence[str] = SHORT_LIVED
) -> list[Argument]:
    """The command that runs class `main`, from Hadoop or from the folders `sources`."""
    classes = [str(compiled(*sources))] if sources else []
    return ["java", *flags, "-cp", ":".join([str(SOURCES / "conf"), *classes, *jars()]), main, *args]
