"""Runs the chosen suites, and saves each one's results as it ends."""

import argparse
import resource
import signal
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from bench import chart, scores
from bench.context import Bench
from bench.report import PAGE, Table, parse_size, publish, section
from bench.scale import FULL, QUICK, Scale
from bench.scores import Score
from bench.suites import (
    basics,
    capacity,
    clients,
    faults,
    files,
    group,
    growth,
    jobs,
    namenode,
    pages,
    recovery,
    security,
    untuned,
)
from rig.cache import CACHE

# Those that share a warm HDFS come last, so that the others do not share the machine with it.
SUITES: dict[str, Callable[[Bench], Iterator[Table | Score]]] = {
    "basics": basics.tables,
    "faults": faults.tables,
    "group": group.tables,
    "recovery": recovery.tables,
    "pages": pages.tables,
    "namenode": namenode.tables,
    "capacity": capacity.tables,
    "jobs": jobs.tables,
    "scale": growth.tables,
    "security": security.tables,
    "clients": clients.tables,
    "files": files.tables,
    "untuned": untuned.tables,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/run", description="Times dfs beside its peers. A full run rewrites its part of docs/performance.md."
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} (default: all)")
    add("--quick", action="store_true", help="tiny inputs, to check the benchmark itself")
    add("--no-peers", action="store_true", help="time dfs alone")
    add("--job", action="append", default=[], help="only this job, or this case of the untuned suite")
    add("--job-size", type=parse_size, metavar="SIZE", help="each job's input, such as 500MB (default: 5GB)")
    add("--peer-job-size", type=parse_size, metavar="SIZE", help="a smaller input for the jobs beside their peers")
    add("--files", type=int, metavar="N", help="the files of the namenode suite (default: ten million)")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(unknown)}")
    if unknown := set(arguments.job) - {*jobs.NAMES, *untuned.NAMES}:
        parser.error(f"no such job: {', '.join(unknown)}; there are {', '.join([*jobs.NAMES, *untuned.NAMES])}")
    return arguments


def chosen_scale(arguments: argparse.Namespace) -> Scale:
    scale = QUICK if arguments.quick else FULL
    return replace(
        scale,
        job=arguments.job_size or scale.job,
        peer_job=arguments.peer_job_size or arguments.job_size or scale.peer_job,
        largest_namespace=arguments.files or scale.largest_namespace,
    )


def run_suite(bench: Bench, name: str, keep: bool) -> None:
    """Prints its results. With `keep` they go into the page, but of chosen jobs only the scores do."""
    failed_before = len(bench.failures)
    tables: list[Table] = []
    found: list[Score] = []
    with bench.surviving(name):
        for result in SUITES[name](bench):
            if isinstance(result, Score):
                found.append(result)
            else:
                print(result.markdown(), flush=True)
                tables.append(result)
    if found:
        print(scores.table(found).markdown(), flush=True)
    if keep and tables and not bench.only_jobs:
        publish(name, section(name, tables, bench.failures[failed_before:]))
    if keep and found:
        every = scores.record(" --job ".join([name, *bench.only_jobs]) if name == "jobs" else name, found)
        chart.draw(every, PAGE.parent / "images/performance.svg")
        picture = "![Each ratio of the table below against its aim](images/performance.svg)\n\n"
        publish("summary", picture + scores.table(every).markdown())


def main() -> int:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Stop the servers on the way out.
    # Each simulated datanode takes a socket.
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    trying_out = arguments.quick or arguments.no_peers or (arguments.job and arguments.job_size)
    CACHE.mkdir(parents=True, exist_ok=True)
    with Bench(chosen_scale(arguments), not arguments.no_peers, arguments.job) as bench:
        for name in SUITES:
            if name in arguments.suites or not arguments.suites:
                start = time.monotonic()
                run_suite(bench, name, keep=not trying_out)
                print(f"{name} took {time.monotonic() - start:.0f} s\n", file=sys.stderr)
    if bench.failures:
        print(f"failed: {', '.join(bench.failures)}", file=sys.stderr)
    return 1 if bench.failures else 0


if __name__ == "__main__":
    sys.exit(main())
