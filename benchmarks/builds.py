"""Builds, each beside its peer. Toolchains and sources are on disk before the clock starts, but for `executorch`."""

import itertools
import json
import os
import re
import shutil
from pathlib import Path

from benchmarks import peers
from benchmarks.measuring import Bench, Versus, idle_seconds
from buildctl.builders import acceleration, compiler_cache
from buildctl.core import archives, files
from tests import support
from tests.recipes.upstream_sources import archived, arguments, tvm_source, xnnpack_sources

PLAIN = "CMake + Ninja"
PROJECTS = {
    "brotli": (
        "main/b/brotli/brotli_1.0.9.orig.tar.gz",
        "f9e8d81d0405ba66d181529af42a3354f838c939095ff99930da6aa9cdf6fe46",
        {"BROTLI_DISABLE_TESTS": "ON"},
    ),
    "cmark": (
        "main/c/cmark/cmark_0.30.2.orig.tar.gz",
        "6c7d2bcaea1433d977d8fed0b55b71c9d045a7cdf616e3cd2dce9007da753db3",
        {"CMARK_TESTS": "OFF"},
    ),
    "leveldb": (
        "main/l/leveldb/leveldb_1.23.orig.tar.gz",
        "9a37f8a6174f09bd622bc723b55881dc541cd50747cbd08831c2a82d620f6d76",
        {"LEVELDB_BUILD_TESTS": "OFF", "LEVELDB_BUILD_BENCHMARKS": "OFF"},
    ),
    "yaml-cpp": (
        "main/y/yaml-cpp/yaml-cpp_0.7.0+dfsg.orig.tar.xz",
        "dc63708605404e0b963e0ca3a9619d1c8270eda2839603e6fa0384e5e51e5312",
        {"YAML_CPP_BUILD_TESTS": "OFF"},
    ),
}
JSON_C = (
    "main/j/json-c/json-c_0.16.orig.tar.gz",
    "3ecaeedffd99a60b1262819f9e60d7d983844073abc74e495cb822b251904185",
    {"BUILD_TESTING": "OFF", "DISABLE_WERROR": "ON"},
)
_edits = itertools.count()


def xnnpack(bench):
    yield from _built_in(bench, "xnnpack", xnnpack_sources(), peers.RECIPES / "xnnpack/project")


def tvm(bench):
    yield from _built_in(bench, "tvm-runtime", {"tvm": tvm_source()}, "peer/tvm")


def projects(bench):
    """One of a single file, and four real ones to which nothing was tuned."""
    support.write(bench.folder / "hello", support.HELLO)
    bench.run(bench.buildctl("fetch", "./hello", "--arch=aarch64"))
    theirs = bench.run(*peers.cmake(bench, "hello/src", "hello-peer"))
    yield Versus("One C file, cold", PLAIN, theirs, bench.run(bench.build("./hello")))
    for name, (*pin, defines) in PROJECTS.items():
        source = _unpack(bench, name, *pin)
        theirs = bench.run(*peers.cmake(bench, source, f"{name}-peer", defines))
        for title, settings in {
            "`precompile`": {"precompile": True},
            "`batch` and `precompile`": {"precompile": True, "batch": ["*"]},
            "plain recipe": {},
        }.items():
            _recipe(source, f"cmake: {json.dumps({'defines': defines} | settings)}")
            yield Versus(
                f"{name}, cold, {title}", PLAIN, theirs, bench.run(bench.build(source.parent))
            )
        if name == "cmark":
            commands = peers.ninja(bench, "cmark-peer"), bench.build(source.parent)
            yield _edit(bench, "cmark, plain recipe", [source / "src/node.c"] * 2, commands, 5)


def nothing_to_do(bench):
    for count in (0, 12_000):
        folder = support.write(bench.folder / f"hello{count}", support.HELLO)
        support.write(
            folder, {f"src/more/{n // 100}/{n}.c": f"int f{n}(void);\n" * 40 for n in range(count)}
        )
        commands = peers.conan(bench, folder), bench.build(folder)
        bench.run(*commands)
        theirs, ours = map(bench.often, commands)
        yield Versus(
            f"Nothing to do, {count or 2:,} source files",
            "conan create --build=missing",
            theirs,
            ours,
        )


def shared_cache(bench):
    """The sources are archives, which like the recipe's pins need no unpacking for a hit."""
    _, defines, _ = peers.like_recipe(bench, "xnnpack", xnnpack_sources())
    ccache = support.conda_programs(__file__, *compiler_cache.SPECS) / "ccache"
    defines |= {f"CMAKE_{language}_COMPILER_LAUNCHER": ccache for language in ("C", "CXX", "ASM")}
    bench.environment["CCACHE_DIR"] = str(bench.folder / "ccache")
    commands = peers.cmake(bench, peers.RECIPES / "xnnpack/project", "build", defines)
    wanted = ("xnnpack", *arguments(archived(xnnpack_sources())), "--cache", bench.folder / "cache")
    cold = bench.run(*commands), bench.run(bench.build(*wanted))
    yield Versus("xnnpack, cold, filling a cache", "CMake + cold ccache", *cold)
    theirs = bench.often(*commands, before=lambda: files.remove(bench.folder / "build"), rounds=3)
    empty = bench.folder / "empty"
    ours = bench.often(
        bench.build(*wanted, "--out", empty / "out", store=empty),
        before=lambda: files.remove(empty),
    )
    yield Versus("xnnpack, a new machine with a shared cache", "CMake + warm ccache", theirs, ours)


def first_executorch(bench):
    costs = []
    for number in range(3):
        (folder := bench.folder / str(number)).mkdir()
        each = Bench(folder, bench.jobs)
        costs.append(
            (
                each.run(*peers.executorch(each)),
                each.run(each.build("executorch", store=folder / "empty")),
            )
        )
    theirs, ours = (sorted(side)[1] for side in zip(*costs, strict=True))
    yield Versus("First `build executorch`, empty store", "the same steps by hand", theirs, ours)


def variants(bench):
    """The main job, and two other projects: cmark is quick to configure, and json-c slow."""
    support.write(
        bench.folder,
        {"toolchains/board.yaml": "schema: 1\nextends: linux-aarch64\nflags: [-mcpu=cortex-a76]"},
    )
    platforms = [f"--platform={each}" for each in ("linux-aarch64", "linux-x86_64", "board")]
    bench.run(bench.buildctl("fetch", "executorch", *platforms))
    yield _at_once(bench, "platforms of executorch", "executorch", platforms)
    for name, (*pin, defines) in {"cmark": PROJECTS["cmark"], "json-c": JSON_C}.items():
        source = _unpack(bench, name, *pin)
        cmake = {"build-type": "$(options.type)", "defines": defines}
        _recipe(
            source, f"platforms: linux-aarch64\noptions: {{type: {{}}}}\ncmake: {json.dumps(cmake)}"
        )
        options = [f"-otype={each}" for each in ("Debug", "MinSizeRel", "Release")]
        yield _at_once(bench, f"variants of {name}", source.parent, options)


def _at_once(bench, title, recipe, choices):
    apart, together = (
        support.new_store(bench.folder / f"{title} {way}") for way in ("apart", "together")
    )
    build = ("build", recipe, f"--jobs={bench.jobs}")
    theirs = bench.run(*(bench.buildctl(*build, choice, store=apart) for choice in choices))
    idle = idle_seconds()
    ours = bench.run(bench.buildctl(*build, *choices, store=together))
    share = (idle_seconds() - idle) / (ours.seconds * os.cpu_count())
    return Versus(
        f"Three {title} at once (CPUs {share:.0%} idle)",
        "buildctl, one after another",
        theirs,
        ours,
    )


def _built_in(bench, name, sources, top):
    """Archives stand for the recipe's pins. Folders are what people edit, and get smaller batches or none."""
    _, defines, targets = peers.like_recipe(bench, name, sources)
    own = {
        source: shutil.copytree(path, bench.folder / source, symlinks=True)
        for source, path in sources.items()
    }
    bench.run(bench.buildctl("fetch", name, "--arch=aarch64", *arguments(sources)))
    pinned = bench.run(bench.build(name, *arguments(archived(sources))))
    theirs = bench.run(*peers.cmake(bench, top, "build", defines, targets))
    yield Versus(f"{name}, cold", PLAIN, theirs, pinned)
    build = bench.build(name, *arguments(own))
    yield Versus(f"{name}, first build of a local folder", PLAIN, theirs, bench.run(build))
    file = _worst_to_edit(bench)
    paths, commands = (
        (bench.folder / "peer" / file, bench.folder / file),
        (peers.ninja(bench, "build", targets), build),
    )
    yield _edit(bench, f"{name}, the worst file ({file.name})", paths, commands, 3)


def _worst_to_edit(bench):
    """The source whose compiler run took longest against the peer's, as SOURCE/PATH."""
    (work,) = (state.parent for state in bench.store.glob("work/*/state"))
    ours = _compile_times(work / "build", acceleration.FILE, work / "src")
    theirs = _compile_times(bench.folder / "build", "build.ninja", bench.folder / "peer")
    return max(theirs, key=lambda file: ours[file] - theirs[file])


def _compile_times(build, name, sources):
    log = (line.split("\t") for line in (build / ".ninja_log").read_text().splitlines()[1:])
    took = {output: int(end) - int(start) for start, end, _, output, _ in log}
    return {
        Path(source).relative_to(sources): took[output]
        for output, inputs in re.findall(
            r"(?m)^build (\S+\.o): \S+ ([^|\n]+)", (build / name).read_text()
        )
        for source in inputs.split()
        if output in took and Path(source).is_relative_to(sources)
    }


def _edit(bench, title, paths, commands, rounds):
    def change(path):
        path.write_text(f"{path.read_text()}\nint added{next(_edits)}(void) {{ return 1; }}\n")

    theirs, ours = (
        bench.often(command, before=lambda path=path: change(path), rounds=rounds)
        for path, command in zip(paths, commands, strict=True)
    )
    return Versus(f"One file edited: {title}", "Ninja alone", theirs, ours)


def _unpack(bench, name, pool_path, sha256):
    (bench.folder / name).mkdir()
    archives.unpack_top(support.debian_file(pool_path, sha256), bench.folder / name / "src")
    return bench.folder / name / "src"


def _recipe(source, body):
    support.write(source.parent, {"recipe.yaml": support.recipe(source.parent.name, body)})
