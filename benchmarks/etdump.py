"""This benchmark times `profile --etdump` beside ExecuTorch's Inspector, and on a large dump."""

import argparse
import json
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

DATA = Path(__file__).resolve().parent.parent / "tests" / "data"
BUILDCTL = [sys.executable, "-m", "buildctl"]
INSPECT = (
    "import sys; from executorch.devtools import Inspector;"
    " Inspector(sys.argv[1]).print_data_tabular()"
)
EVENTS_IN_A_RUN = 13
"""Of mlp_portable.pte: six operators, a call round each, and the run."""


def seconds(command, rounds):
    times = []
    for _ in range(rounds):
        started = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def million_events(folder):
    """A real dump, from the runner for this machine."""
    build = [
        *BUILDCTL,
        "build",
        "executorch",
        "--arch",
        platform.machine(),
        "--out",
        folder,
        "--json",
    ]
    (bundle,) = json.loads(subprocess.check_output(build))["bundles"]
    dump = Path(folder, "million.etdump")
    flags = (
        f"--model_path={DATA}/models/mlp_portable.pte",
        f"--num_executions={1_000_000 // EVENTS_IN_A_RUN + 1}",
    )
    seconds(
        [
            *BUILDCTL,
            "run",
            bundle["path"],
            "--",
            "executor_runner",
            *flags,
            f"--etdump_path={dump}",
        ],
        1,
    )
    return dump


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "python", help="a Python with ExecuTorch, set up as in examples/executorch/README.md"
    )
    parser.add_argument(
        "--rounds", type=int, default=3, help="each time is the median of so many (default: 3)"
    )
    arguments = parser.parse_args()
    sample = DATA / "etdump" / "qnn_htp_emulator_int8.etdump"
    theirs = seconds([arguments.python, "-c", INSPECT, sample], arguments.rounds)
    ours = seconds([*BUILDCTL, "profile", "--etdump", sample], arguments.rounds)
    print(f"{sample.name}: Inspector {theirs:.2f} s, buildctl {ours:.2f} s, {theirs / ours:.1f}x")
    with tempfile.TemporaryDirectory() as folder:
        dump = million_events(folder)
        ours = seconds([*BUILDCTL, "profile", "--etdump", dump], arguments.rounds)
        print(f"a million events ({dump.stat().st_size / 1e6:.0f} MB): buildctl {ours:.1f} s")


if __name__ == "__main__":
    main()
