"""This module stages a finished build: its files, the libraries that they need, and licences."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from buildctl.builders import file_api
from buildctl.builders.workspace import Workspace
from buildctl.bundle.manifest import Component
from buildctl.engine.job import Job
from buildctl.engine.staging import gathering, linking, notices, restrictions
from buildctl.engine.staging.gathering import Origin
from buildctl.engine.work_folder import Compiled
from buildctl.recipe.roles import CondaRole


@dataclass(frozen=True)
class Staged:
    """This is the folder that becomes a bundle, and what is known of its files."""

    tree: Path
    origins: dict[str, Origin]
    components: list[Component]
    restricted: list[str]


def stage(
    workspace: Workspace,
    job: Job,
    compiled: Compiled,
    bundled_files: Mapping[str, Path],
    tree: Path,
) -> Staged:
    """Fill a new folder. The work folder is only read, so it can be staged again."""
    origins = gathering.gather(workspace, compiled, bundled_files, tree)
    runtime = [workspace.real(folder) for folder in workspace.runtime_folders]
    search = _library_folders(workspace, "install", "build", "needs")
    search += map(workspace.real, compiled.conan.libraries)
    search += [*_library_folders(workspace, "src"), *runtime]
    brought = linking.complete(
        tree,
        job.step.platform,
        search,
        patchelf=workspace.real(workspace.prefix(CondaRole.TOOLS)) / "bin/patchelf",
        strip=toolchain_program(workspace, "CMAKE_STRIP"),
        unstripped=runtime,
    )
    from_runtime = [name for name, path in brought.items() if path.parent in runtime]
    origins |= {name: Origin(path) for name, path in brought.items()}
    components = notices.gather(workspace, compiled.conan, from_runtime, tree)
    restricted = restrictions.restricted_files(workspace, job, tree, origins, from_runtime)
    return Staged(tree, origins, components, restricted)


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


def _library_folders(workspace: Workspace, *tops: str) -> list[Path]:
    folders = []
    for top in tops:
        for folder, _, names in sorted(os.walk(workspace.world.folder / top)):
            if any(".so" in name for name in names):
                folders.append(Path(folder))
    return folders
