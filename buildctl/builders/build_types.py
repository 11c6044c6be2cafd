"""This module catches a misspelt build type, with which CMake would silently not optimise."""

import difflib
import re

from buildctl.builders.workspace import Workspace
from buildctl.core import files
from buildctl.core.errors import UsageError
from buildctl.recipe.model import Stage
from buildctl.recipe.text import place_of

_STANDARD = {name.lower(): name for name in ("Debug", "Release", "RelWithDebInfo", "MinSizeRel")}


def check(workspace: Workspace, settings: Stage) -> None:
    """Refuse a type that resembles one of CMake's, unless the project or the recipe defines it."""
    name = settings.build_type
    similar = difflib.get_close_matches(name.lower(), _STANDARD, n=1)
    if not similar or name.lower() in _STANDARD or _is_defined(workspace, settings):
        return
    raise UsageError(
        f"neither CMake nor the project knows the build type `{name}`",
        place=place_of(name),
        remedy=f"did you mean `{_STANDARD[similar[0]]}`? If it is a type of your own,"
        f" give its flags under `defines`, as CMAKE_C_FLAGS_{name.upper()}",
    )


def _is_defined(workspace: Workspace, settings: Stage) -> bool:
    name = re.escape(settings.build_type)
    mention = re.compile(rf"(?:FLAGS_|\b){name}\b", re.IGNORECASE)
    if any(map(mention.search, [*settings.defines, *workspace.step.platform.toolchain.defines])):
        return True
    for top in ("src", "local", "needs"):
        for path in files.walk(workspace.real(workspace.root / top)):
            is_cmake = path.name == "CMakeLists.txt" or path.suffix == ".cmake"
            if is_cmake and path.is_file() and mention.search(path.read_text(errors="replace")):
                return True
    return False
