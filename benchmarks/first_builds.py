"""Times the first build of the recipe `tvm` beside that of `executorch`, from empty stores."""

import os
import tempfile
from pathlib import Path

from benchmarks.measuring import Bench, Versus

ROUNDS = 3
"""The median of so many builds counts."""


def first_tvm(bench):
    """Time both recipes in turn, downloads included, and yield the row that compares them."""
    costs = {"executorch": [], "tvm": []}
    for _ in range(ROUNDS):
        for recipe, found in costs.items():
            with tempfile.TemporaryDirectory(dir=bench.folder) as folder:
                found.append(bench.run(bench.build(recipe, store=Path(folder) / "empty")))
    executorch = sorted(costs["executorch"])[ROUNDS // 2]
    tvm = sorted(costs["tvm"])[ROUNDS // 2]
    yield Versus("First `build tvm`, empty store", "`build executorch`", executorch, tvm)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="buildctl-benchmark-") as scratch:
        for row in first_tvm(Bench(Path(scratch), jobs=len(os.sched_getaffinity(0)))):
            print(*row.cells, sep=" | ")
