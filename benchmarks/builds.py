"""These benchmarks time calls that build nothing, first builds, and several builds at once."""

import os
import tempfile
from pathlib import Path
from statistics import median_low

from benchmarks import peers, projects
from benchmarks.measuring import Bench, Versus, idle_seconds
from tests import support

_ROUNDS_WITH_DOWNLOADS = 3


def nothing_to_do(bench):
    """Time a build that finds its bundle in the store, for a tiny and for a large source."""
    for count in (0, 12_000):
        folder = support.write(bench.folder / f"hello{count}", support.HELLO)
        more = {f"{n // 100}/{n}.c": f"int f{n}(void);\n" * 40 for n in range(count)}
        support.write(folder / "src/more", more)
        commands = peers.conan(bench, folder), bench.build(folder)
        bench.run(*commands)
        theirs, ours = map(bench.often, commands)
        title = f"Nothing to do, {count or 2:,} source files"
        yield Versus(title, "conan create --build=missing", theirs, ours)


def first_executorch(bench):
    """Time the README's first command, with all of its downloads."""
    theirs, ours = [], []
    for number in range(_ROUNDS_WITH_DOWNLOADS):
        folder = bench.folder / str(number)
        folder.mkdir()
        each = Bench(folder, bench.jobs)
        theirs.append(each.run(*peers.executorch(each)))
        ours.append(each.run(each.build("executorch", store=folder / "empty")))
    title = "First `build executorch`, empty store"
    yield Versus(title, "the same steps by hand", median_low(theirs), median_low(ours))


def first_tvm(bench):
    """Time the first build of `tvm` in turn with that of `executorch`, downloads included."""
    costs = {"executorch": [], "tvm": []}
    for _ in range(_ROUNDS_WITH_DOWNLOADS):
        for recipe, found in costs.items():
            with tempfile.TemporaryDirectory(dir=bench.folder) as folder:
                found.append(bench.run(bench.build(recipe, store=Path(folder) / "empty")))
    executorch, tvm = map(median_low, costs.values())
    yield Versus("First `build tvm`, empty store", "`build executorch`", executorch, tvm)


def variants(bench):
    """Time three builds in one call. cmark is quick to configure, and json-c is slow."""
    board = "schema: 1\nextends: linux-aarch64\nflags: [-mcpu=cortex-a76]"
    support.write(bench.folder, {"toolchains/board.yaml": board})
    platforms = [f"--platform={each}" for each in ("linux-aarch64", "linux-x86_64", "board")]
    bench.run(bench.buildctl("fetch", "executorch", *platforms))
    yield _at_once(bench, "platforms of executorch", "executorch", platforms)
    for name in ("cmark", "json-c"):
        folder = projects.start(bench, name)
        fields = projects.read_recipe(folder)
        fields |= {"platforms": ["linux-aarch64"], "options": {"type": {}}}
        fields.setdefault("cmake", {})["build-type"] = "$(options.type)"
        projects.write_recipe(folder, fields)
        options = [f"-otype={each}" for each in ("Debug", "MinSizeRel", "Release")]
        yield _at_once(bench, f"variants of {name}", folder, options)


def _at_once(bench, title, recipe, choices):
    apart = support.new_store(bench.folder / f"{title} apart")
    together = support.new_store(bench.folder / f"{title} together")
    build = ("build", recipe, f"--jobs={bench.jobs}")
    theirs = bench.run(*(bench.buildctl(*build, choice, store=apart) for choice in choices))
    idle_before = idle_seconds()
    ours = bench.run(bench.buildctl(*build, *choices, store=together))
    idle_share = (idle_seconds() - idle_before) / (ours.seconds * os.cpu_count())
    title = f"Three {title} at once (CPUs {idle_share:.0%} idle)"
    return Versus(title, "buildctl, one after another", theirs, ours)
