"""How large each piece of work is."""

from dataclasses import dataclass

from bench.client_load import Round
from bench.measure import GIB, MIB


@dataclass(frozen=True)
class Scale:
    """Sizes are in bytes."""

    runs: int
    text: int
    lines: int
    large_file: int
    small_files: int
    small_files_on_hdfs: int
    job: int
    # The size at which the jobs run beside their peers.
    peer_job: int
    namespace: int
    largest_namespace: int
    datanodes: int
    warm_up_seconds: float
    operation_seconds: float
    round: Round


FULL = Scale(
    runs=3,
    text=512 * MIB,
    lines=500_000_000,
    large_file=GIB,
    small_files=10_000,
    small_files_on_hdfs=1_000,
    job=5_000_000_000,
    peer_job=5_000_000_000,
    namespace=1_000_000,
    largest_namespace=10_000_000,
    datanodes=1_000,
    warm_up_seconds=90,
    operation_seconds=1.5,
    round=Round(large_mib=512, ranges=5_000, creates=1_000, reads=10_000, stats=20_000, changes=10_000),
)
QUICK = Scale(
    runs=1,
    text=4 * MIB,
    lines=4_000_000,
    large_file=16 * MIB,
    small_files=100,
    small_files_on_hdfs=20,
    job=10_000_000,
    peer_job=2_000_000,
    namespace=5_000,
    largest_namespace=50_000,
    datanodes=50,
    warm_up_seconds=0,
    operation_seconds=0.1,
    round=Round(large_mib=10, ranges=100, creates=50, reads=200, stats=200, changes=200),
)
