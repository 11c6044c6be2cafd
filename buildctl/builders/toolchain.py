"""This module writes a build's toolchain file: the platform's own, with buildctl's rules added."""

import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path

from buildctl.builders import build_types, mounts, records
from buildctl.builders.programs import SCRIPTS
from buildctl.builders.workspace import Workspace
from buildctl.recipe import roles
from buildctl.recipe.roles import CondaRole


def write_for_project(workspace: Workspace, flags: Iterable[str], accepts: Iterable[str]) -> None:
    """Write the workspace's toolchain file, which also finds what the step needs."""
    prefixes = (workspace.installed, workspace.needs, workspace.root / "conan")
    variables = {
        "BUILDCTL_PREFIXES": ";".join(map(str, prefixes)),
        "BUILDCTL_FLAGS": _as_options(map(workspace.expand, flags)),
        "BUILDCTL_ACCEPTS": ";".join(accepts),
    }
    write(workspace, workspace.toolchain_file, variables)
    for settings in workspace.step.cmake_stages.values():
        build_types.check(workspace, settings)


def write(workspace: Workspace, path: Path, variables: Mapping[str, str]) -> None:
    """Write a toolchain file for the platform, with further variables for the rules."""
    platform = workspace.step.platform
    if platform.toolchain.file.startswith("$("):
        own_file = Path(workspace.expand(platform.toolchain.file))
    else:
        own_file = workspace.local(roles.TOOLCHAIN) / platform.toolchain.file
    sdks = [workspace.world.input(mounts.of_sdk(name)) for name in workspace.sdks]
    sdks += [sdk.path for sdk in workspace.sdks.values()]
    ours = {
        "BUILDCTL_PROGRAMS": str(workspace.programs),
        "BUILDCTL_PINNED_COMPILERS": str(workspace.prefix(CondaRole.TOOLCHAIN) / "bin"),
        "BUILDCTL_COMPILERS": str(workspace.compilers),
        "BUILDCTL_USES_CLANG": str(CondaRole.CLANG in workspace.step.conda),
        "BUILDCTL_RECORDS": str(workspace.root / records.FOLDER),
        "BUILDCTL_CPU_FLAGS": shlex.join(platform.flags),
        "BUILDCTL_ROOTS": ";".join(map(str, [workspace.root, *sdks])),
    }
    defines = {name: workspace.expand(value) for name, value in platform.toolchain.defines.items()}
    lines = [
        # CMake reads a toolchain file twice, and the platform's would undo what was added to it.
        "include_guard()",
        *_settings(defines),
        'set(_buildctl_given_flags "${CMAKE_C_FLAGS}${CMAKE_CXX_FLAGS}")',
        f"include({_quoted(str(own_file))})",
        *_settings(ours | dict(variables)),
        (SCRIPTS / "rules.cmake").read_text(),
    ]
    workspace.write(path, "\n".join(lines))


def _as_options(flags: Iterable[str]) -> str:
    """Join flags into a text that survives both a generator expression and CMake's `SHELL:`."""
    escaped = [flag.replace("\\", "\\\\").replace('"', '\\"') for flag in flags]
    joined = " ".join(f'"{flag}"' for flag in escaped)
    return joined.translate({ord("$"): "$<1:$>", ord(">"): "$<ANGLE-R>"})


def _settings(variables: Mapping[str, str]) -> list[str]:
    return [f"set({name} {_quoted(value)})" for name, value in sorted(variables.items())]


def _quoted(text: str) -> str:
    escapes = {ord(character): f"\\{character}" for character in '\\"$@'}
    return f'"{text.translate(escapes)}"'
