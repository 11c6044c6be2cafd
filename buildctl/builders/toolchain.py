"""The toolchain file that a build uses: the platform's own, with buildctl's rules added."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from buildctl.core import files

if TYPE_CHECKING:
    from buildctl.builders.workspace import Workspace

SCRIPTS = Path(__file__).parent / "scripts"


def write(workspace: "Workspace", path: Path, variables: Mapping[str, str]) -> Path:
    platform = workspace.step.platform
    own = platform.toolchain.file
    file = workspace.expand(own) if own.startswith("$(") else workspace.local("toolchain") / own
    # Of two maps that fit, gcc takes the later one.
    maps = [f"-ffile-prefix-map={old}=/{new}" for old, new in sorted(workspace.prefixes.items())]
    ours = {
        "BUILDCTL_PROGRAMS": str(workspace.programs),
        "BUILDCTL_CPU_FLAGS": shlex.join(platform.flags),
        "BUILDCTL_PREFIX_MAPS": options(maps),
        "BUILDCTL_ROOTS": ";".join(
            map(str, [workspace.root, *(sdk.path for sdk in workspace.sdks.values())])
        ),
    }
    defines = {name: workspace.expand(value) for name, value in platform.toolchain.defines.items()}
    # CMake reads a toolchain file twice, and the platform's would then undo what was added to it.
    lines = [
        "include_guard()",
        *_settings(defines),
        f"include({_quoted(str(file))})",
        *_settings(ours | dict(variables)),
    ]
    files.write(path, "\n".join([*lines, (SCRIPTS / "rules.cmake").read_text()]).encode())
    return path


def options(flags: Sequence[str]) -> str:
    """Flags as one piece of text that survives both a generator expression and CMake's `SHELL:`."""
    escaped = (flag.replace("\\", "\\\\").replace('"', '\\"') for flag in flags)
    return " ".join(f'"{flag}"' for flag in escaped).translate(
        {ord("$"): "$<1:$>", ord(">"): "$<ANGLE-R>"}
    )


def _settings(variables: Mapping[str, str]) -> list[str]:
    return [f"set({name} {_quoted(value)})" for name, value in sorted(variables.items())]


def _quoted(text: str) -> str:
    return '"' + text.translate({ord(char): f"\\{char}" for char in '\\"$@'}) + '"'
