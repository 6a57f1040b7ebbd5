"""Runs the chosen suites, and saves each one's tables as it ends."""

import argparse
import signal
import sys
import time
from collections.abc import Callable, Iterator

from bench.context import FULL, QUICK, Bench
from bench.report import Table, publish, section
from bench.suites import basics, clients, faults, files, group, jobs, recovery, security
from rig.cache import CACHE

# Those that start HDFS come last, so that the others do not share the machine with it.
SUITES: dict[str, Callable[[Bench], Iterator[Table]]] = {
    "basics": basics.tables,
    "faults": faults.tables,
    "group": group.tables,
    "recovery": recovery.tables,
    "jobs": jobs.tables,
    "security": security.tables,
    "clients": clients.tables,
    "files": files.tables,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/run", description="Times dfs beside its peers. A full run rewrites its part of docs/performance.md."
    )
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} (default: all)")
    parser.add_argument("--quick", action="store_true", help="tiny inputs, to check the benchmark itself")
    parser.add_argument("--no-peers", action="store_true", help="time dfs alone")
    parser.add_argument("--job", action="append", default=[], help="of the jobs suite, only this job")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(unknown)}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Stop the servers on the way out.
    whole = not (arguments.quick or arguments.no_peers or arguments.job)
    results = CACHE / "results"
    results.mkdir(parents=True, exist_ok=True)
    with Bench(QUICK if arguments.quick else FULL, not arguments.no_peers, arguments.job) as bench:
        for name, suite in SUITES.items():
            if arguments.suites and name not in arguments.suites:
                continue
            start, failed_before = time.monotonic(), len(bench.failures)
            tables = []
            with bench.surviving(name):
                for table in suite(bench):
                    print(table.markdown(), flush=True)
                    tables.append(table)
            if tables:
                text = section(name, tables, bench.failures[failed_before:])
                (results / f"{name}.md").write_text(text)
                if whole:
                    publish(name, text)
            print(f"{name} took {time.monotonic() - start:.0f} s\n", file=sys.stderr)
    if bench.failures:
        print(f"failed: {', '.join(bench.failures)}", file=sys.stderr)
    return 1 if bench.failures else 0


if __name__ == "__main__":
    sys.exit(main())
