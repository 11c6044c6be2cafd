"""A workspace is the folder in which one step is built, and the one way to run a command there.

Its paths are those that the build sees, such as /buildctl/src. `real` finds them on this machine.
"""

import os
import re
import shlex
import site
import socket
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property
from glob import glob
from pathlib import Path
from typing import TextIO

from buildctl.builders import clang, failures, missing_headers, mounts
from buildctl.builders.downloads.serving import DownloadServer
from buildctl.builders.jobs import JobPool
from buildctl.builders.on_demand import OnDemand
from buildctl.core import digests, files, process
from buildctl.core.errors import BuildctlError, redact
from buildctl.core.events import Task
from buildctl.inputs import trees
from buildctl.inputs.supplies import Supplies
from buildctl.isolation.world import UMASK, USER, World
from buildctl.recipe import lookups, roles
from buildctl.recipe.layout import PREFIX
from buildctl.recipe.reading import shown
from buildctl.recipe.roles import CondaRole, Role
from buildctl.recipe.step import Step
from buildctl.store.context import Context

_PROGRESS = re.compile(r"\[(\d+)/(\d+)\] ")
# These are the lines of the one small Python program that starts a command in the build's world.
_FIND_CODE = "import os, sys; sys.path.insert(0, sys.argv.pop(1))"
_OPEN_PROXY = "from buildctl.builders.downloads.listener import hand_over; hand_over()"
_RUN_WITH_OBJECT_CACHE = "from buildctl.builders.object_cache.launcher import main; main()"
_RUN = "import _signal as s; s.signal(s.SIGPIPE, s.SIG_DFL); os.execvp(sys.argv[1], sys.argv[1:])"


class Workspace:
    """This is one step's work folder, within its world."""

    def __init__(
        self,
        context: Context,
        step: Step,
        supplies: Supplies,
        world: World,
        pool: JobPool,
        log: Path,
        on_demand: OnDemand,
    ) -> None:
        self.context = context
        self.step = step
        self.supplies = supplies
        self.world = world
        self.pool = pool
        self.log = log
        self.on_demand = on_demand
        self.downloads: DownloadServer | None = None
        """This is set while the project's own build files run."""
        self.task = Task()
        self.warnings: list[str] = []
        """The user is told these whenever the bundle is delivered."""
        self.conan_libraries: list[Path] = []
        self.sdks = {name: supplies.sdks[pin.digest] for name, pin in step.sdks.items()}
        self.compiler_folders = {
            role: supplies.trees[local.digest] for role, local in step.compiler_folders.items()
        }
        self.root = world.root
        self.programs = self.root / "bin"
        self.compilers = self.root / "compilers"
        self.needs = self.root / "needs"
        self.python = self.root / "python/bin/python3"
        self.toolchain_file = self.root / "toolchain.cmake"
        self.object_cache_settings = self.root / "object-cache.settings"
        self.destdir = self.root / "install"
        self.installed = self.root / f"install{PREFIX}"

    def real(self, seen: Path | str) -> Path:
        """Return where this machine has a path that the build sees."""
        return self.world.real(seen)

    def write(self, seen: Path, text: str, *, executable: bool = False) -> None:
        """Write a file for the build."""
        files.write(self.real(seen), os.fsencode(text))
        self.real(seen).chmod(0o755 if executable else 0o644)

    def prefix(self, role: CondaRole) -> Path:
        """Return the folder of the conda packages with this role."""
        return self.world.input(role)

    def source(self, name: str) -> Path:
        """Return the folder with the build's own copy of a source."""
        return self.root / "src" / (self.step.recipe.sources[name].folder or name)

    def build_folder(self, stage: str = "") -> Path:
        """Return a stage's build folder or, with no name, the last stage's."""
        return self.root / "build" / (stage or next(reversed(self.step.stages), ""))

    def local(self, role: Role) -> Path:
        """Return the build's own copy of a local input."""
        local = self.step.local[role]
        path = self.root / "local" / role / local.name
        if not self.real(path).exists():
            trees.copy(self.context, self.supplies.trees[local.digest], self.real(path))
        return path

    def expand(self, text: str) -> str:
        """Fill in the look-ups in a text of the recipe's."""
        return lookups.finish(text, self.paths)

    @cached_property
    def paths(self) -> dict[str, str]:
        """Return the values of the look-ups that only a workspace can answer."""
        step = self.step
        found: dict[str, Path | str] = {
            "build": self.build_folder(),
            "destdir": self.destdir,
            "install": self.installed,
            "needs": self.needs,
            "python": self.python,
            "toolchain-file": self.toolchain_file,
        }
        if CondaRole.TOOLCHAIN in step.conda:
            found["toolchain"] = self.prefix(CondaRole.TOOLCHAIN)
        for name in step.recipe.sources:
            found[f"sources.{name}"] = self.source(name)
        for name in step.tools:
            found[f"tools.{name}"] = self.root / "tools" / name
        for name in step.stages:
            found[f"stages.{name}.build"] = self.build_folder(name)
        for name, pin in step.sdks.items():
            found[f"sdks.{name}"] = self.world.input(mounts.of_sdk(name))
            found[f"sdks.{name}.version"] = pin.version
        for role, tree in self.compiler_folders.items():
            found[role] = tree.root
        return {name: str(value) for name, value in found.items()}

    @property
    def runtime_folders(self) -> list[Path]:
        """Return the folders with the toolchain's libraries, such as libstdc++."""
        folders = []
        for pattern in map(self.expand, self.step.platform.toolchain.runtime):
            seen, real = Path(pattern).parts, self.real(pattern).parts
            # Both spellings end alike, so a match differs from the pattern in the same places.
            for match in sorted(glob(str(self.real(pattern)))):  # noqa: PTH207
                replaced = dict(zip(real, Path(match).parts, strict=True))
                folders.append(Path(*(replaced.get(part, part) for part in seen)))
        return folders

    @property
    def pinned_folders(self) -> list[Path]:
        """Return the folders of the compilers and SDKs, under each path that the build may use."""
        names = [*self.step.conda, *map(mounts.of_sdk, self.sdks)]
        return [*map(self.world.input, names), *self.world.in_place]

    @property
    def toolchain_digest(self) -> str:
        """Return a digest of everything that decides what the compiler makes of a file."""
        step = self.step
        own_files = [step.local.get(roles.TOOLCHAIN), step.compiler_folders]
        settings = [step.platform.toolchain, step.platform.flags]
        return digests.of_data([settings, step.conda, step.sdks, own_files, _code_digest()])

    @property
    def environment(self) -> dict[str, str]:
        """Return the build's variables, of which none is the user's.

        There is no CC either, so that a nested project builds for this machine.
        """
        prefixes = (self.installed, self.needs)
        pkg_config = [f"{each}/{kind}/pkgconfig" for each in prefixes for kind in ("lib", "share")]
        variables = {
            "PATH": ":".join(map(str, self._search_path())),
            "HOME": str(self.root / "home"),
            "TMPDIR": str(self.root / "tmp"),
            "USER": USER,
            "LOGNAME": USER,
            "LC_ALL": "C.UTF-8",
            "TZ": "UTC",
            "SOURCE_DATE_EPOCH": str(files.EPOCH),
            "PYTHONHASHSEED": "0",
            "PYTHONDONTWRITEBYTECODE": "1",
            # conan may have been installed with `pip --user`. The build's own Python ignores this.
            "PYTHONUSERBASE": site.getuserbase(),
            "GIT_CEILING_DIRECTORIES": f"{self.root}",
            "PKG_CONFIG_LIBDIR": ":".join([*pkg_config, str(self.root / "conan")]),
            # As a variable of the environment, it reaches nested projects too.
            "CMAKE_POLICY_VERSION_MINIMUM": "3.5",
            "MAKEFLAGS": self.pool.make_flags(self.world.input(mounts.JOBS)),
        }
        # Where no proxy takes their place, a download fails at once, even with no sandbox.
        for name in ("http_proxy", "https_proxy", "ftp_proxy"):
            variables[name] = "http://a build has no network"
        for name, value in self.step.recipe.environment.items():
            variables[name] = self.expand(value)
        for name, digest in self.step.private_environment.items():
            variables[name] = self.expand(self.supplies.values[digest])
        return variables

    def check_unchanged(self) -> None:
        """Refuse the build if an SDK or the user's compiler was edited while it ran.

        They are too large to copy, so such an edit can only be noticed.
        """
        changed = []
        for tree in self.compiler_folders.values():
            if trees.scan(self.context, tree.root).digest != tree.digest:
                changed.append(tree.root)
        for sdk in self.sdks.values():
            from buildctl.inputs import sdks

            if not sdks.is_unchanged(self.context, sdk):
                changed.append(sdk.path)
        if changed:
            # The objects that were made meanwhile stand under the digest from before the edit.
            self.context.store.discard(self.world.mounts[mounts.OBJECTS].folder)
            raise BuildctlError(f"{changed[0]} changed during the build", remedy="run again")

    def run(
        self,
        command: process.Command,
        *,
        title: str,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        writable: Collection[str] = (),
        may_compile: bool = True,
    ) -> str:
        """Run a command in the build's world, log it, and return what it printed.

        `writable` names the mounts that it may change.
        """
        cwd = cwd or self.root
        words = [str(word) for word in command]
        with self.pool.slot(), self.log.open("a", encoding="utf-8", errors="replace") as log:
            self._report(log, f"$ {shlex.join(words)}\n")
            words = [*self._launcher(may_compile), *words]
            confined = self.world.confine(words, cwd, [mounts.JOBS, mounts.OBJECTS, *writable])
            variables = self.environment | {"PWD": str(cwd)} | dict(env or {})
            lines = []
            with self._start(confined, variables, cwd) as running:
                for line in running.stdout or ():
                    lines.append(line.decode(errors="replace"))
                    self._report(log, lines[-1])
                status = running.wait()
        output = "".join(lines)
        clang.check_nothing_lacked(self.step, self.real(self.root))
        if status:
            raise self._failure(title, status, output)
        return output

    def with_users_paths(self, text: str) -> str:
        """Replace the paths of the build's copies of local folders with those of the originals."""
        for copy, original in self._originals.items():
            text = text.replace(copy, original)
        return text

    @cached_property
    def _originals(self) -> dict[str, str]:
        originals = {}
        for name in self.step.folders:
            tree = self.supplies.trees[self.step.local[roles.source(name)].digest]
            originals[f"{self.source(name)}/"] = f"{shown(tree.root)}/"
        return originals

    def _search_path(self) -> list[Path]:
        folders = [self.root / "tools" / name / "bin" for name in sorted(self.step.tools)]
        folders.append(self.python.parent)
        if CondaRole.PACKAGES in self.step.conda:
            folders.append(self.prefix(CondaRole.PACKAGES) / "bin")
        folders.append(self.programs)
        for tree in self.compiler_folders.values():
            if not tree.is_file:
                folders.append(tree.root / "bin")
        return folders

    def _launcher(self, may_compile: bool) -> list[str]:
        """Return what goes before a command, to give it the proxy and the object cache."""
        if not (self.downloads or may_compile):
            return []
        lines = [_FIND_CODE]
        arguments = [str(self.world.input(mounts.CODE).parent)]
        if self.downloads:
            lines.append(_OPEN_PROXY)
        if may_compile:
            lines.append(_RUN_WITH_OBJECT_CACHE)
            arguments.append(str(self.object_cache_settings))
        else:
            lines.append(_RUN)
        return [sys.executable, "-I", "-S", "-B", "-c", "; ".join(lines), *arguments]

    @contextmanager
    def _start(
        self, command: list[str], variables: dict[str, str], cwd: Path
    ) -> Iterator[process.Process]:
        """Start a confined command, and answer what it asks for until the block ends."""
        with ExitStack() as stack:
            stdin = process.DEVNULL
            if self.downloads:
                channel, other_end = map(stack.enter_context, socket.socketpair())
                trust_file = stack.enter_context(self.downloads.open_trust_file())
                stdin = other_end.fileno()
                variables = variables | self.downloads.environment
            started = process.start(
                command,
                env=variables,
                cwd=self.world.start_folder(cwd),
                umask=UMASK,
                stdin=stdin,
                stdout=process.PIPE,
                stderr=process.STDOUT,
            )
            running = stack.enter_context(started)
            stack.enter_context(self.pool.watching(running))
            stack.enter_context(self.on_demand.serve(running))
            if self.downloads:
                stack.enter_context(self.downloads.serve(running, channel, trust_file))
            yield running

    def _report(self, log: TextIO, line: str) -> None:
        """Pass a line of output on to the log and the reporter, with the progress that it tells."""
        progress = _PROGRESS.match(line)
        if progress:
            self.task.update(int(progress[1]), int(progress[2]))
        if "://" in line:
            line = redact(line)
        line = self.with_users_paths(line)
        log.write(line)
        log.flush()
        self.context.reporter.log(line.rstrip("\n"))

    def _failure(self, title: str, status: int, output: str) -> BuildctlError:
        excerpt = failures.excerpt(output)
        sources = {name: self.source(name) for name in self.step.recipe.sources}
        remedies = [
            failures.remedy(self.world, excerpt, output)
            or missing_headers.remedy(self.world, self.step, excerpt, sources)
            or failures.compile_error(self.step, excerpt),
            *failures.empty_submodules(self.world, self.step, sources),
            f"the whole log is {self.log}; `buildctl shell` opens the build",
        ]
        return BuildctlError(
            f"{title} failed for {self.step.title}",
            detail=self.with_users_paths(excerpt) or f"it ended silently with status {status}",
            remedy="\n".join(filter(None, remedies)),
        )


def _code_digest() -> str:
    """Return a digest of the scripts and the cache that stand between a build and its compiler."""
    here = Path(__file__).parent
    paths = [*files.walk(here / "scripts"), *sorted(here.glob("object_cache/*.py"))]
    return digests.of_data([digests.of_file(path) for path in paths])
