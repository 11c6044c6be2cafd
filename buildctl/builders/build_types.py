"""This module catches a misspelt build type, with which CMake would silently not optimise."""

import difflib
import re

from buildctl.builders.workspace import Workspace
from buildctl.core import files
from buildctl.core.errors import UsageError
from buildctl.recipe.build_types import BUILD_TYPES
from buildctl.recipe.model import Stage
from buildctl.recipe.text import place_of

_STANDARD = {name.lower(): name for name in BUILD_TYPES}


def check(workspace: Workspace, settings: Stage) -> None:
    """Refuse a type that resembles one of CMake's, unless the project or the recipe defines it."""
    name = settings.defines.get("CMAKE_BUILD_TYPE", settings.build_type)
    if not isinstance(name, str):
        name = name.value
    similar = difflib.get_close_matches(name.lower(), _STANDARD, n=1)
    if not similar or name.lower() in _STANDARD or _is_defined(name, workspace, settings):
        return
    raise UsageError(
        f"neither CMake nor the project knows the build type `{name}`",
        place=place_of(name),
        remedy=f"did you mean `{_STANDARD[similar[0]]}`? If it is a type of your own,"
        f" give its flags under `defines`, as CMAKE_C_FLAGS_{name.upper()}",
    )


def _is_defined(name: str, workspace: Workspace, settings: Stage) -> bool:
    mention = re.compile(rf"(?:FLAGS_|\b){re.escape(name)}\b", re.IGNORECASE)
    if any(map(mention.search, [*settings.defines, *workspace.step.platform.toolchain.defines])):
        return True
    for top in ("src", "local", "needs"):
        for path in files.walk(workspace.real(workspace.root / top)):
            is_cmake = path.name == "CMakeLists.txt" or path.suffix == ".cmake"
            if is_cmake and path.is_file() and mention.search(path.read_text(errors="replace")):
                return True
    return False
