"""This module asks CMake for the variables of one of a project's configure presets."""

import re
from pathlib import Path

from buildctl.core import process
from buildctl.core.errors import UsageError

_VARIABLE = re.compile(r'(?m)^  ([\w.+-]+)(?::\w+)?="(.*)"$')
_CHOSEN_BY_BUILDCTL = re.compile(
    r"CMAKE_(TOOLCHAIN_FILE|SYSROOT|SYSTEM_\w+|INSTALL_PREFIX|MAKE_PROGRAM"
    r"|\w+_COMPILER(_TARGET)?|\w+_LAUNCHER|EXPORT_COMPILE_COMMANDS)"
)


def variables(folder: Path, preset: str) -> tuple[dict[str, str], list[str]]:
    """Return a preset's cache variables, and the names of those that buildctl chooses itself."""
    import cmake

    # With -N, CMake runs nothing of the project's. It gets none of the user's variables either.
    command = [f"{cmake.CMAKE_BIN_DIR}/cmake", f"--preset={preset}", "-N", "--log-level=VERBOSE"]
    finished = process.run(command, env={}, cwd=folder, check=False)
    if finished.status:
        raise UsageError(
            f"CMake cannot use the preset `{preset}`",
            detail=(finished.stderr + finished.stdout).strip()[-2000:],
        )
    listing = finished.stdout.partition("Preset environment variables:")[0]
    found = dict(_VARIABLE.findall(listing))
    left_out = [name for name in found if _CHOSEN_BY_BUILDCTL.fullmatch(name)]
    return {name: found[name] for name in found if name not in left_out}, left_out
