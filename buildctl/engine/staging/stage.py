"""This module stages a finished build: its files, the libraries that they need, and licences."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from buildctl.audit.tree import FileTree
from buildctl.builders import clang, file_api
from buildctl.builders.libraries import LibraryFinder
from buildctl.builders.records import Link, Records
from buildctl.builders.workspace import Workspace
from buildctl.bundle.manifest import Component
from buildctl.engine.job import Job
from buildctl.engine.staging import (
    cpu,
    gathering,
    linking,
    notices,
    pointers,
    restrictions,
    splitting,
)
from buildctl.engine.staging.gathering import Origin
from buildctl.engine.work_folder import Compiled
from buildctl.recipe.roles import CondaRole

_COMPILER_WARNING = re.compile(r"^\S.*:\d+: warning: .*", re.MULTILINE)
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")


@dataclass(frozen=True)
class Staged:
    """This is the folder that becomes a bundle, and what is known of its files."""

    tree: Path
    origins: dict[str, Origin]
    components: list[Component]
    restricted: list[str]
    debug: Path
    """This folder holds the debug information, if there is any."""
    compiler_warnings: list[str]


def stage(
    workspace: Workspace,
    job: Job,
    compiled: Compiled,
    bundled_files: Mapping[str, Path],
    tree: Path,
) -> Staged:
    """Fill a new folder. The work folder is only read, so it can be staged again."""
    origins = gathering.gather(workspace, compiled, bundled_files, tree)
    pointers.refuse(tree)
    paths = {name: origin.path for name, origin in origins.items()}
    records = Records(workspace)
    finder = LibraryFinder(workspace, records, compiled.conan.libraries)
    strip = toolchain_program(workspace, "CMAKE_STRIP")
    libraries = linking.Libraries(tree, job.step.platform, finder, paths)
    libraries.bring(strip)
    origins |= {name: Origin(path) for name, path in libraries.brought.items()}

    staged_files = FileTree(tree)
    links = _links(records, staged_files, origins)
    cpu.check(workspace, records, staged_files, links)
    workspace.warnings += clang.warnings(job.step, workspace.real(workspace.root))
    # strip damages a file whose sections patchelf has moved, so it goes first.
    debug = tree.with_name("debug")
    if strip:
        splitting.split(staged_files, links, strip, debug)
    splitting.inherit(staged_files, [*job.needs.values(), *job.tools.values()], debug)
    libraries.connect(workspace.real(workspace.prefix(CondaRole.TOOLS)) / "bin/patchelf")

    brought = libraries.brought
    from_runtime = [name for name in brought if finder.is_from_runtime(brought[name])]
    components = notices.gather(workspace, compiled, from_runtime, tree)
    restricted = restrictions.restricted_files(workspace, job, tree, origins, from_runtime)
    return Staged(tree, origins, components, restricted, debug, _compiler_warnings(workspace))


def cmake_answers(workspace: Workspace) -> file_api.Answers:
    """Return what CMake has said about the last stage."""
    return file_api.Answers(workspace.real(workspace.build_folder()))


def toolchain_program(workspace: Workspace, variable: str) -> Path | None:
    """Return a program that CMake has found for the platform, such as CMAKE_STRIP.

    It will run outside the sandbox, so it must be a pinned one and not the build's own choice.
    """
    value = cmake_answers(workspace).value(variable)
    if not value.startswith("/"):
        return None
    program = workspace.world.follow(workspace.real(value))
    is_pinned = program and any(map(program.is_relative_to, workspace.world.in_place))
    if not (program and is_pinned):
        return None
    # LLVM's tools are one program, which tells by its name what to do.
    under_its_name = program.with_name(Path(value).name)
    return under_its_name if under_its_name.exists() else program


def _links(records: Records, tree: FileTree, origins: Mapping[str, Origin]) -> dict[str, Link]:
    """Return the link that made each staged file, but for the prebuilt ones."""
    links = {}
    for name, file in tree.elves.items():
        link = records.link_of(file.path, origins[name].path)
        if link:
            links[name] = link
    return links


def _compiler_warnings(workspace: Workspace) -> list[str]:
    """Return each warning in the log once. The object cache repeats those of what it reuses."""
    if not workspace.log.is_file():
        return []
    log = _COLOUR.sub("", workspace.log.read_text(errors="replace"))
    return sorted(set(_COMPILER_WARNING.findall(log)))
