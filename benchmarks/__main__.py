"""Times buildctl and its peers side by side, and prints Markdown tables."""

import argparse
import os
import re
import sys
import tempfile
import traceback
from pathlib import Path

from benchmarks import builds, cold_builds, compiled_code, growth, interfaces, rebuilds
from benchmarks.measuring import Bench

CASES = {
    "eight": cold_builds.eight_projects,
    "four-more": cold_builds.four_more_projects,
    "xnnpack": cold_builds.xnnpack,
    "tvm": cold_builds.tvm,
    "one-file": cold_builds.one_file,
    "compiled-code": compiled_code.compare,
    "nothing": builds.nothing_to_do,
    "xnnpack-day": rebuilds.xnnpack,
    "tvm-day": rebuilds.tvm,
    "libjpeg-day": rebuilds.libjpeg,
    "leveldb-day": rebuilds.leveldb,
    "executorch": builds.first_executorch,
    "first-tvm": builds.first_tvm,
    "variants": builds.variants,
    "planning": growth.planning,
    "hashing": growth.hashing,
    "commands": growth.commands,
    "api": interfaces.api_against_cli,
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "cases", nargs="*", metavar="CASE", help=f"{', '.join(CASES)} (default: all)"
    )
    parser.add_argument(
        "--jobs", type=int, default=len(os.sched_getaffinity(0)), help="for both sides"
    )
    arguments = parser.parse_args()
    unknown = set(arguments.cases) - set(CASES)
    if unknown:
        parser.error(f"there is no case {min(unknown)}; there are {', '.join(CASES)}")
    tables = {}
    failed = []
    for name in arguments.cases or CASES:
        try:
            measure(name, arguments.jobs, tables)
        except Exception:
            # A whole run takes an hour, so one case must not cost the others.
            traceback.print_exc()
            failed.append(name)
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(
        f"{model[1] if model else os.uname().machine}, {os.cpu_count()} CPUs, {arguments.jobs} jobs"
    )
    for head, rows in tables.items():
        print("", *map(line, [head, ["---"] * len(head), *rows]), sep="\n")
    if failed:
        sys.exit(f"These cases failed: {', '.join(failed)}")


def measure(name, jobs, tables):
    """Run a case, and add each of its rows to the table with the same head."""
    with tempfile.TemporaryDirectory(prefix="buildctl-benchmark-") as folder:
        for row in CASES[name](Bench(Path(folder), jobs)):
            print(line(row.cells), file=sys.stderr, flush=True)
            tables.setdefault(row.HEAD, []).append(row.cells)


def line(cells):
    return f"| {' | '.join(cells)} |"


main()
