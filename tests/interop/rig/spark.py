"""A local Spark session that listens on loopback only."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pyspark.sql import SparkSession

from rig.process import environment


@contextmanager
def spark_session(scratch: Path, java_options: str = "", token_file: str | None = None) -> Iterator[SparkSession]:
    """Spark on every core. Its JVM ends with this process."""
    # PySpark hands its JVM this process's environment and offers no other.
    token = {"HADOOP_TOKEN_FILE_LOCATION": token_file} if token_file else {}
    clean = environment({"SPARK_LOCAL_IP": "127.0.0.1", **token})
    os.environ.clear()
    os.environ.update(clean)
    settings: dict[str, bool | float | int | str | None] = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "3g",
        "spark.driver.extraJavaOptions": java_options,
        "spark.local.dir": str(scratch),
        "spark.log.level": "ERROR",
        "spark.sql.shuffle.partitions": 2 * (os.cpu_count() or 1),
        "spark.sql.warehouse.dir": str(scratch / "warehouse"),
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
    }
    session = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()
    try:
        yield session
    finally:
        session.stop()
