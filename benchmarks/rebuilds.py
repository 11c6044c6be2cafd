"""These benchmarks time the changes of a working day, beside CMake, Ninja and ccache."""

import os
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks import peers, projects
from benchmarks.measuring import Cost, Rebuild, Versus
from tests import support
from tests.recipes.upstream_sources import tvm_source, xnnpack_sources

# A job in the background ignores Ctrl-C, and so would every program that it starts.
signal.signal(signal.SIGINT, signal.default_int_handler)

_PEER = "CMake + Ninja + gcc"


@dataclass(frozen=True)
class Project:
    """This is a recipe with the folders of its sources. The first source will change."""

    name: str
    recipe: Path
    sources: dict[str, Path]
    edited_file: str
    seconds_until_ctrl_c: float = 3
    """This is about a third of the time of a cold build."""


def xnnpack(bench):
    """Time the built-in recipe xnnpack."""
    recipe = peers.RECIPES / "xnnpack"
    yield from _working_day(
        bench, Project("xnnpack", recipe, xnnpack_sources(), "src/runtime.c", 12)
    )


def tvm(bench):
    """Time the built-in recipe tvm-runtime."""
    recipe = peers.RECIPES / "tvm-runtime"
    sources = {"tvm": tvm_source()}
    yield from _working_day(
        bench, Project("tvm-runtime", recipe, sources, "src/runtime/logging.cc", 30)
    )


def libjpeg(bench):
    """Time a C project with the recipe that `new` writes."""
    yield from _working_day(bench, _plain(bench, "libjpeg-turbo", "jdmarker.c"))


def leveldb(bench):
    """Time a C++ project with the recipe that `new` writes."""
    yield from _working_day(bench, _plain(bench, "leveldb", "db/filename.cc"))


def _plain(bench, name, edited_file):
    folder = projects.start(bench, name)
    recipe = bench.folder / "recipe"
    recipe.mkdir()
    shutil.move(folder / "recipe.yaml", recipe)
    (source,) = projects.read_recipe(recipe)["sources"]
    return Project(name, recipe, {source: folder}, edited_file)


def _working_day(bench, project):
    theirs = _Peer(bench, project)
    ours = _Buildctl(bench, project)

    def edit(file, text):
        for side in (theirs, ours):
            with (side.source / file).open("a") as opened:
                opened.write(text)

    rows = []
    for change, their_cost, our_cost in _changes(project, theirs, ours, edit):
        rows.append(Rebuild(project.name, change, their_cost, our_cost))
        yield rows[-1]
    their_day = sum((row.theirs for row in rows), start=Cost(0, 0))
    our_day = sum((row.ours for row in rows), start=Cost(0, 0))
    yield Versus(f"{project.name}, a working day", f"{_PEER} + ccache", their_day, our_day)

    cache = ("--cache", bench.folder / "cache")
    edit(project.edited_file, "\nint shared(void) { return 1; }\n")
    ours.build(*cache)
    for side in (theirs, ours):
        side.check_out_again()
    ours.store = support.new_store(bench.folder / "store of the new machine")
    edit(project.edited_file, "\nint elsewhere(void) { return 1; }\n")
    title = f"{project.name}, a new machine, a shared cache, one file changed"
    yield Versus(title, f"{_PEER} + warm ccache", theirs.configure_and_build(), ours.build(*cache))


def _changes(project, theirs, ours, edit):
    """Make each change on both sides, and yield its name with what it costs them."""
    ours.commit()
    yield (
        "A cold build, stopped with Ctrl-C and resumed",
        theirs.build_with_interruption(project.seconds_until_ctrl_c),
        ours.build_with_interruption(project.seconds_until_ctrl_c),
    )
    edit(project.edited_file, "\nint moved(void) { return 1; }\n")
    ours.commit()
    yield "A pin moved by one commit", theirs.rebuild(), ours.build()

    # The peer knows no difference between a pin and a folder, so this build is not counted.
    ours.use_folders()
    ours.build()
    edit(project.edited_file, "\nint edited(void) { return 1; }\n")
    yield "An edit", theirs.rebuild(), ours.build()
    edit(Path(project.edited_file).with_name("added.h"), "int added(void);\n")
    edit(project.edited_file, '#include "added.h"\n')
    yield "A new header", theirs.rebuild(), ours.build()
    edit("CMakeLists.txt", '\nmessage(STATUS "edited")\n')
    yield "An edit of CMakeLists.txt", theirs.rebuild(), ours.build()
    for side in (theirs, ours):
        side.defines["CMAKE_INSTALL_MESSAGE"] = "LAZY"
    yield "A new define", theirs.configure_and_build(), ours.build()
    for side in (theirs, ours):
        side.check_out_again()
    edit(project.edited_file, "\nint second(void) { return 1; }\n")
    yield "A second checkout, with an edit", theirs.configure_and_build(), ours.build()


def _interrupt(bench, command, seconds):
    """Run a command for a few seconds, and end it as Ctrl-C would."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    options = {"cwd": bench.folder, "env": bench.environment, "start_new_session": True}
    started = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), **quiet, **options) as running:
        try:
            running.wait(seconds)
        except subprocess.TimeoutExpired:
            os.killpg(running.pid, signal.SIGINT)
    return Cost(time.perf_counter() - started, 0)


class _Peer:
    """This builds with CMake and Ninja in a kept build folder, with ccache in front of gcc."""

    def __init__(self, bench, project):
        self.bench = bench
        self.checkout = bench.folder / "peer"
        self.first_source = next(iter(project.sources))
        recipe = peers.PeerRecipe(project.recipe)
        recipe.copy_sources(project.sources, self.checkout)
        self.recipe = recipe
        ccache = support.conda_programs(__file__, "ccache 4.*") / "ccache"
        self.defines = {f"CMAKE_{each}_COMPILER_LAUNCHER": ccache for each in ("C", "CXX", "ASM")}
        # With a base folder, ccache also serves the second checkout.
        bench.environment["CCACHE_BASEDIR"] = str(bench.folder)
        bench.environment["CCACHE_DIR"] = str(bench.folder / "ccache")

    @property
    def source(self):
        return self.checkout / self.first_source

    def commands(self):
        build = self.checkout / "peer-build"
        return self.recipe.commands(self.bench, self.checkout, build, self.defines)

    def build_with_interruption(self, seconds):
        configure, *rest = self.commands()
        return (
            self.bench.run(configure)
            + _interrupt(self.bench, rest[0], seconds)
            + self.bench.run(*rest)
        )

    def rebuild(self):
        return self.bench.run(*self.commands()[1:])

    def configure_and_build(self):
        return self.bench.run(*self.commands())

    def check_out_again(self):
        without_build = shutil.ignore_patterns("peer-build", "peer-build-installed")
        second = f"{self.checkout}2"
        self.checkout = Path(
            shutil.copytree(self.checkout, second, symlinks=True, ignore=without_build)
        )


class _Buildctl:
    """This builds with buildctl: first from a git pin, and then from local folders."""

    def __init__(self, bench, project):
        self.bench = bench
        self.checkout = shutil.copytree(project.recipe, bench.folder / "ours")
        self.recipe = projects.read_recipe(self.checkout)
        self.defines = self.recipe.setdefault("cmake", {}).setdefault("defines", {})
        self.store = bench.store
        self.first_source = next(iter(project.sources))
        # A vendored source may still point to the repository that it was a submodule of.
        without_git = shutil.ignore_patterns(".git")
        for name, folder in project.sources.items():
            shutil.copytree(folder, self.checkout / name, symlinks=True, ignore=without_git)
            self._set_source(name, {"path": name})
        support.git(self.source, "init")

    @property
    def source(self):
        return self.checkout / self.first_source

    def commit(self):
        """Commit the first source, pin that commit, and fetch it before any clock starts."""
        support.git(self.source, "add", "--all", "--force")
        support.git(self.source, "commit", "--message=Next")
        commit = support.git(self.source, "rev-parse", "HEAD")
        pin = {"git": self.first_source, "commit": commit, "submodules": []}
        self._set_source(self.first_source, pin)
        projects.write_recipe(self.checkout, self.recipe)
        self.bench.run(self.bench.buildctl("fetch", self.checkout, "--arch=aarch64"))

    def use_folders(self):
        self._set_source(self.first_source, {"path": self.first_source})

    def build_with_interruption(self, seconds):
        return _interrupt(self.bench, self.bench.build(self.checkout), seconds) + self.build()

    def build(self, *more):
        projects.write_recipe(self.checkout, self.recipe)
        return self.bench.run(self.bench.build(self.checkout, *more, store=self.store))

    def check_out_again(self):
        self.checkout = Path(shutil.copytree(self.checkout, f"{self.checkout}2", symlinks=True))

    def _set_source(self, name, origin):
        patches = self.recipe["sources"][name].get("patches", [])
        self.recipe["sources"][name] = origin | {"patches": patches}
