"""The folder in which one step is built, and the one way to run a command in it."""

import os
import re
import shlex
import site
from collections.abc import Iterable, Mapping
from functools import cached_property
from glob import glob
from pathlib import Path

from buildctl.builders import failures, toolchain
from buildctl.builders.jobs import JobPool
from buildctl.core import digests, files, process
from buildctl.core.errors import BuildctlError, UsageError, redact
from buildctl.core.events import Task
from buildctl.inputs import conda, trees
from buildctl.inputs.supplies import Supplies
from buildctl.isolation import sandbox
from buildctl.recipe import lookups
from buildctl.recipe.step import Step
from buildctl.store.context import Context

PREFIX = "/usr/local"
"""What every project is told that it is installed under, so that it never learns a path of this machine."""
_PROGRESS = re.compile(rb"\[(\d+)/(\d+)\] ")
_UNUSABLE = re.compile(r"""[;$"'\\,:=#\n]""")


class Workspace:
    def __init__(
        self, context: Context, step: Step, supplies: Supplies, pool: JobPool, root: Path
    ) -> None:
        self.context, self.step, self.supplies, self.pool, self.root = (
            context,
            step,
            supplies,
            pool,
            root,
        )
        self.programs, self.needs = root / "bin", root / "needs"
        self.python, self.toolchain_file = root / "python/bin/python3", root / "toolchain.cmake"
        self.installed = root / f"install{PREFIX}"
        self.log = context.store.use("logs", f"{step.title}-{root.name[-8:]}.log")
        self.task = Task()
        self.sdks = {name: supplies.sdks[pin.digest] for name, pin in step.sdks.items()}
        self.folders = {
            role: supplies.trees[local.digest]
            for role, local in step.local.items()
            if role.startswith("folders.")
        }
        """The user's own compiler and sysroot, which are used where they are."""
        self.visible = [self.prefix(role) for role in step.conda]
        self.visible += [path for sdk in self.sdks.values() for path in (sdk.path, *sdk.beside)]
        self.visible += [
            path for tree in self.folders.values() for path in (tree.root, *tree.outside)
        ]
        self.prefixes: dict[Path, str] = {}
        self.map_prefix(root, "buildctl")
        for role in step.conda:
            self.map_prefix(self.prefix(role), role)
        for name, sdk in self.sdks.items():
            for path in (sdk.path, *sdk.beside):
                self.map_prefix(path, f"sdks/{name}")
        for role, tree in self.folders.items():
            self.map_prefix(tree.root, role)

    def map_prefix(self, folder: Path, name: str) -> None:
        """Have the compiler write `/NAME` wherever it would write the folder's path."""
        if found := _UNUSABLE.search(str(folder)):
            raise UsageError(
                f"CMake and the linker cannot work with the {found[0]!r} in {folder}",
                remedy="rename that folder or, if it is the store, set BUILDCTL_HOME to another",
            )
        self.prefixes[folder] = name

    def prefix(self, role: str) -> Path:
        """The folder of the conda packages with this role."""
        return conda.location(self.context, self.step.conda[role])

    def source(self, name: str) -> Path:
        return self.root / "src" / (self.step.recipe.sources[name].folder or name)

    def build_folder(self, stage: str = "") -> Path:
        """With no name, that of the last stage."""
        return self.root / "build" / (stage or next(reversed(self.step.stages), ""))

    def local(self, role: str) -> Path:
        """A private copy of a local input."""
        local = self.step.local[role]
        if not (path := self.root / "local" / role / local.name).exists():
            trees.copy(self.context, self.supplies.trees[local.digest], path)
            if local.kind == "file":
                path.chmod(0o755 if local.executable else 0o644)
        return path

    def expand(self, text: str) -> str:
        return lookups.finish(text, self.paths)

    @cached_property
    def paths(self) -> dict[str, str]:
        step = self.step
        found: dict[str, Path | str] = {
            "build": self.build_folder(),
            "install": self.installed,
            "needs": self.needs,
            "python": self.python,
            "toolchain-file": self.toolchain_file,
            **{role: self.prefix(role) for role in step.conda if role == "toolchain"},
            **{f"sources.{name}": self.source(name) for name in step.recipe.sources},
            **{f"tools.{name}": self.root / "tools" / name for name in step.tools},
            **{f"stages.{name}.build": self.build_folder(name) for name in step.stages},
            **{f"sdks.{name}": sdk.path for name, sdk in self.sdks.items()},
            **{f"sdks.{name}.version": pin.version for name, pin in step.sdks.items()},
            **{role: tree.root for role, tree in self.folders.items()},
            **{role: self.local(role) for role in step.local if role.startswith("files.")},
        }
        return {name: str(value) for name, value in found.items()}

    @property
    def runtime_folders(self) -> list[Path]:
        patterns = map(self.expand, self.step.platform.toolchain.runtime)
        return [Path(found) for pattern in patterns for found in sorted(glob(pattern))]  # noqa: PTH207

    @property
    def toolchain_digest(self) -> str:
        """Stands for everything that decides what the compiler makes of a file."""
        step = self.step
        own = {
            role: local
            for role, local in step.local.items()
            if role.startswith(("toolchain", "folders."))
        }
        rules = [digests.of_file(script) for script in files.walk(toolchain.SCRIPTS)]
        return digests.of_data(
            [step.platform.toolchain, step.platform.flags, step.conda, step.sdks, own, rules]
        )

    def write_toolchain(self, folder: Path) -> Path:
        """A toolchain file for the platform alone, which finds nothing of this step's."""
        return toolchain.write(self, folder / "toolchain.cmake", {})

    def write_own_toolchain(self, flags: Iterable[str] = (), accepts: Iterable[str] = ()) -> None:
        variables = {
            "BUILDCTL_PREFIXES": f"{self.installed};{self.needs};{self.root / 'conan'}",
            "BUILDCTL_FLAGS": toolchain.options([self.expand(flag) for flag in flags]),
            "BUILDCTL_ACCEPTS": ";".join(accepts),
        }
        toolchain.write(self, self.toolchain_file, variables)

    @property
    def is_sandboxed(self) -> bool:
        return sandbox.works(self.prefix("tools") / "bin/bwrap")

    @property
    def environment(self) -> dict[str, str]:
        """Nothing of the user's. There is no CC either, so that a nested project builds for this machine."""
        path = [
            *(self.root / "tools" / name / "bin" for name in sorted(self.step.tools)),
            self.python.parent,
        ]
        path += [self.prefix("packages") / "bin"] if "packages" in self.step.conda else []
        path += [
            self.programs,
            *(tree.root / "bin" for tree in self.folders.values() if not tree.is_file),
        ]
        packages = [
            f"{root}/{kind}/pkgconfig"
            for root in (self.installed, self.needs)
            for kind in ("lib", "share")
        ]
        return {
            "PATH": ":".join(map(str, dict.fromkeys(path))),
            "HOME": str(self.root / "home"),
            "TMPDIR": str(self.root / "tmp"),
            "USER": "builder",
            "LC_ALL": "C.UTF-8",
            "TZ": "UTC",
            "SOURCE_DATE_EPOCH": str(files.EPOCH),
            "PYTHONHASHSEED": "0",
            "PYTHONDONTWRITEBYTECODE": "1",
            # conan and scikit-build-core may have been installed with `pip --user`; the build's Python ignores this.
            "PYTHONUSERBASE": site.getuserbase(),
            "GIT_CEILING_DIRECTORIES": str(self.root),
            "PKG_CONFIG_LIBDIR": ":".join([*packages, str(self.root / "conan")]),
            # As a variable of the environment, it reaches nested projects too.
            "CMAKE_POLICY_VERSION_MINIMUM": "3.5",
            # A download then fails at once, with or without the sandbox. CMake would retry a refused one for 85 s.
            **dict.fromkeys(
                ("http_proxy", "https_proxy", "ftp_proxy"), "http://a build has no network"
            ),
            **self.pool.environment,
            **{name: self.expand(value) for name, value in self.step.recipe.environment.items()},
            **{
                name: self.expand(self.supplies.values[digest])
                for name, digest in self.step.private_environment.items()
            },
        }

    def check_unchanged(self) -> None:
        """SDKs and a user's own compiler are too large to copy, so an edit during the build can only be noticed."""
        context = self.context
        changed = [
            tree.root
            for tree in self.folders.values()
            if trees.scan(context, tree.root).digest != tree.digest
        ]
        if self.sdks:
            from buildctl.inputs import sdks

            changed += [
                sdk.path for sdk in self.sdks.values() if not sdks.is_unchanged(context, sdk)
            ]
        if changed:
            files.remove(self.root / "state")
            raise BuildctlError(f"{changed[0]} changed during the build", remedy="run again")

    def confined(
        self, command: process.Command, cwd: Path, writable: Iterable[Path] = ()
    ) -> list[str]:
        words = [process.find(command[0], self.environment), *map(str, command[1:])]
        if not self.is_sandboxed:
            return words
        readable = [path for path in self.visible if path.exists()]
        own = [self.root, self.pool.fifo.parent, *writable]
        return [*sandbox.wrap(self.prefix("tools") / "bin/bwrap", readable, own, cwd), *words]

    def run(
        self,
        command: process.Command,
        *,
        title: str,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        writable: Iterable[Path] = (),
    ) -> str:
        """Run a command in the clean environment, log it, and return what it printed."""
        cwd = cwd or self.root
        words, environment = (
            self.confined(command, cwd, writable),
            self.environment | dict(env or {}),
        )
        with self.pool.slot(), self.log.open("ab") as log:
            log.write(os.fsencode(f"\n$ {redact(shlex.join(map(str, command)))}\n"))
            lines = []
            with (
                process.start(
                    words, env=environment, cwd=cwd, stdout=process.PIPE, stderr=process.STDOUT
                ) as running,
                self.pool.watching(running),
            ):
                for line in running.stdout or ():
                    lines.append(text := line.decode(errors="replace"))
                    log.write(redact(text).encode() if "://" in text else line)
                    log.flush()
                    if progress := _PROGRESS.match(line):
                        self.task.update(int(progress[1]), int(progress[2]))
                status = running.wait()
        if status:
            raise failures.explain(self, title, status, "".join(lines))
        return "".join(lines)
