"""These benchmarks time whole builds, each beside its peer.

Toolchains and sources are on disk before the clock starts, except in `first_executorch`.
"""

import os

from benchmarks import peers, projects
from benchmarks.measuring import Bench, Versus, idle_seconds
from buildctl.core import files
from tests import support
from tests.recipes.upstream_sources import archived, arguments, tvm_source, xnnpack_sources

PLAIN = "CMake + Ninja"
WAYS = {
    "plain recipe": {},
    "`batch` and `precompile`": {"precompile": True, "batch": ["*"]},
}


def xnnpack(bench):
    """Time a cold build of xnnpack, and then a new machine that has a shared cache."""
    cache = ("--cache", bench.folder / "cache")
    yield _cold(bench, "xnnpack", xnnpack_sources(), *cache)
    empty = bench.folder / "empty"
    wanted = ("xnnpack", *arguments(archived(xnnpack_sources())), *cache, "--out", empty / "out")
    ours = bench.often(bench.build(*wanted, store=empty), before=lambda: files.remove(empty))
    recipe = peers.PeerRecipe(peers.RECIPES / "xnnpack")
    theirs = bench.run(recipe.commands(bench, bench.folder / "peer", "again")[0])
    yield Versus("xnnpack, a new machine with a shared cache", "CMake's configure", theirs, ours)


def tvm(bench):
    """Time a cold build of tvm-runtime."""
    yield _cold(bench, "tvm-runtime", {"tvm": tvm_source()})


def small_projects(bench):
    """Time cold builds of a single file, and of four real projects."""
    support.write(bench.folder / "hello", support.HELLO)
    bench.run(bench.buildctl("fetch", "./hello", "--arch=aarch64"))
    theirs = bench.run(*peers.cmake(bench, "hello/src", "hello-peer"))
    yield Versus("One C file, cold", PLAIN, theirs, bench.run(bench.build("./hello")))
    for name in ("brotli", "cmark", "leveldb", "yaml-cpp"):
        source = projects.unpack(bench, name)
        defines = projects.DEFINES[name]
        theirs = bench.run(*peers.cmake(bench, source, f"{name}-peer", defines))
        for number, (title, settings) in enumerate(WAYS.items()):
            projects.write_recipe(source, {"cmake": {"defines": defines} | settings})
            store = support.new_store(bench.folder / f"{name}-store-{number}")
            ours = bench.run(bench.build(source.parent, store=store))
            yield Versus(f"{name}, cold, {title}", PLAIN, theirs, ours)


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
    for number in range(3):
        folder = bench.folder / str(number)
        folder.mkdir()
        each = Bench(folder, bench.jobs)
        theirs.append(each.run(*peers.executorch(each)))
        ours.append(each.run(each.build("executorch", store=folder / "empty")))
    title = "First `build executorch`, empty store"
    yield Versus(title, "the same steps by hand", sorted(theirs)[1], sorted(ours)[1])


def variants(bench):
    """Time three builds in one call. cmark is quick to configure, and json-c is slow."""
    board = "schema: 1\nextends: linux-aarch64\nflags: [-mcpu=cortex-a76]"
    support.write(bench.folder, {"toolchains/board.yaml": board})
    platforms = [f"--platform={each}" for each in ("linux-aarch64", "linux-x86_64", "board")]
    bench.run(bench.buildctl("fetch", "executorch", *platforms))
    yield _at_once(bench, "platforms of executorch", "executorch", platforms)
    for name in ("cmark", "json-c"):
        source = projects.unpack(bench, name)
        cmake = {"build-type": "$(options.type)", "defines": projects.DEFINES[name]}
        fields = {"platforms": ["linux-aarch64"], "options": {"type": {}}, "cmake": cmake}
        projects.write_recipe(source, fields)
        options = [f"-otype={each}" for each in ("Debug", "MinSizeRel", "Release")]
        yield _at_once(bench, f"variants of {name}", source.parent, options)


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


def _cold(bench, name, sources, *more):
    """Archives stand for the recipe's pins, and are batched as those would be."""
    recipe = peers.PeerRecipe(peers.RECIPES / name)
    recipe.copy_sources(sources, bench.folder / "peer")
    bench.run(bench.buildctl("fetch", name, "--arch=aarch64", *arguments(sources)))
    ours = bench.run(bench.build(name, *arguments(archived(sources)), *more))
    theirs = bench.run(*recipe.commands(bench, bench.folder / "peer", "build"))
    return Versus(f"{name}, cold", PLAIN, theirs, ours)
