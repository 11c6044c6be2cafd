"""This module copies one file into a bundle, and takes out what would tie it to the build."""

import os
import shutil
from pathlib import Path

from buildctl.audit import ar
from buildctl.builders.workspace import Workspace
from buildctl.core.errors import BuildctlError
from buildctl.recipe.roles import CondaRole

_LONGEST_FIRST_LINE = 4096


def copy(workspace: Workspace, origin: Path, destination: Path, name: str) -> None:
    """Copy a file that will have this name in the bundle."""
    with origin.open("rb") as file:
        first_line = file.readline(_LONGEST_FIRST_LINE)
        if first_line.startswith(b"#!"):
            portable = _portable_first_line(workspace, first_line, name)
            destination.write_bytes(portable + file.read())
        else:
            shutil.copyfile(origin, destination)
    if origin.suffix == ".a":
        ar.clear_member_times(destination)
    # A program that came out of a zip file or off a Windows share has lost its mode.
    is_program = destination.parent.name == "bin" and first_line.startswith((b"\x7fELF", b"#!"))
    is_executable = is_program or origin.stat().st_mode & 0o100
    destination.chmod(0o755 if is_executable else 0o644)


def _portable_first_line(workspace: Workspace, line: bytes, name: str) -> bytes:
    """Make a script that names one of the build's interpreters look for it on the device."""
    interpreter, *arguments = os.fsdecode(line[2:]).split() or [""]
    path = Path(interpreter)
    if not path.is_relative_to(workspace.root):
        return line
    packages = workspace.prefix(CondaRole.PACKAGES) / "bin"
    is_from_path = path.parent in (workspace.programs, workspace.python.parent, packages)
    is_linux = workspace.step.platform.os == "linux"
    if is_from_path and path.name == "sh":
        words = ["/bin/sh" if is_linux else "/system/bin/sh", *arguments]
    elif is_from_path and is_linux:
        program = "python3" if path.name.startswith("python") else path.name
        command = arguments if program == "env" else [program, *arguments]
        # Linux hands all that follows the interpreter to it as one word, which -S splits.
        words = ["/usr/bin/env", *(["-S"] if len(command) > 1 else []), *command]
    else:
        raise BuildctlError(
            f"{name} is a script for {interpreter}, which the device will not have",
            remedy="give it a first line that names an interpreter on the device",
        )
    return os.fsencode(f"#!{' '.join(words)}\n")
