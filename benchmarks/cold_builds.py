"""These benchmarks time builds from nothing, beside CMake and Ninja with each compiler.

Toolchains and sources are on disk before the clock starts.
"""

from statistics import geometric_mean

from benchmarks import chains, peers, projects
from benchmarks.measuring import Cold, Mean, Versus
from buildctl.builders.batching import acceleration
from buildctl.core import files
from tests import support
from tests.recipes.upstream_sources import archived, arguments, tvm_source, xnnpack_sources


def eight_projects(bench):
    """Time eight projects with the recipes that `new` writes for them."""
    yield from _untuned(bench, projects.EIGHT, "The eight, geometric mean")


def four_more_projects(bench):
    """Time four further projects in the same way."""
    yield from _untuned(bench, projects.FOUR_MORE, "The four, geometric mean")


def one_file(bench):
    """Time the smallest project, which shows what every build costs."""
    support.write(bench.folder / "hello", support.HELLO)
    bench.run(bench.buildctl("fetch", "./hello", "--arch=aarch64"))
    theirs = bench.run(*peers.cmake(bench, "hello/src", "hello-peer"))
    yield Versus("One C file, cold", "CMake + Ninja", theirs, bench.run(bench.build("./hello")))


def xnnpack(bench):
    """Time xnnpack from archives, as from its pins, and then a hit in a shared cache."""
    sources = xnnpack_sources()
    given = arguments(archived(sources))
    yield from _built_in(bench, "xnnpack", sources, given)

    cache = ("--cache", bench.folder / "cache")
    bench.run(bench.build("xnnpack", *given, *cache))
    empty = bench.folder / "empty"
    command = bench.build("xnnpack", *given, *cache, "--out", empty / "out", store=empty)
    ours = bench.often(command, before=lambda: files.remove(empty))
    recipe = peers.PeerRecipe(peers.RECIPES / "xnnpack")
    theirs = bench.run(recipe.commands(bench, bench.folder / "peer", "again")[0])
    yield Versus("xnnpack, a hit in a shared cache", "CMake's configure alone", theirs, ours)


def tvm(bench):
    """Time tvm-runtime from a local folder."""
    sources = {"tvm": tvm_source()}
    yield from _built_in(bench, "tvm-runtime", sources, arguments(sources))


def _untuned(bench, names, title):
    rows = []
    for name in names:
        folder = projects.start(bench, name)
        recipe = peers.PeerRecipe(folder)
        checkout = bench.folder / f"{name}-peer"
        recipe.copy_sources({}, checkout)
        rows.append(_compare(bench, recipe, checkout, [folder]))
        yield rows[-1]
    over_gcc = geometric_mean(row.over_gcc for row in rows)
    yield Mean(title, over_gcc, geometric_mean(row.over_same for row in rows))


def _built_in(bench, name, sources, given):
    recipe = peers.PeerRecipe(peers.RECIPES / name)
    checkout = bench.folder / "peer"
    recipe.copy_sources(sources, checkout)
    row = _compare(bench, recipe, checkout, [name, *given])
    yield row
    for compiler, cost in {"gcc": row.with_gcc, row.compiler: row.with_same}.items():
        ninja_file = checkout / f"with-{compiler}/build.ninja"
        yield chains.measure(name, f"CMake + Ninja + {compiler}", ninja_file, cost)
    (ninja_file,) = bench.store.glob(f"work/*/*/build/{acceleration.FILE}")
    yield chains.measure(name, "buildctl", ninja_file, row.ours)


def _compare(bench, recipe, checkout, wanted):
    bench.run(bench.buildctl("fetch", *wanted, "--arch=aarch64"))
    theirs = {}
    for compiler in dict.fromkeys(["gcc", recipe.compiler]):
        commands = recipe.commands(bench, checkout, checkout / f"with-{compiler}", {}, compiler)
        theirs[compiler] = bench.run(*commands)
    ours = bench.run(bench.build(*wanted))
    name = recipe.folder.name
    return Cold(name, recipe.compiler, theirs["gcc"], theirs[recipe.compiler], ours)
