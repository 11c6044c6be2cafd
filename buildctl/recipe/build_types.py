"""`--build-type` puts another CMake build type in the place of a recipe's own."""

from typing import TypeVar

from msgspec.structs import replace

from buildctl.core.errors import UsageError, suggest
from buildctl.recipe.model import Stage
from buildctl.recipe.resolving import ResolvedRecipe

AnyStage = TypeVar("AnyStage", bound=Stage)

BUILD_TYPES = ("Debug", "Release", "RelWithDebInfo", "MinSizeRel")
OPTION = "build-type"
"""A bundle lists the build type among its options under this name, if it is not the recipe's."""
_VARIABLE = "CMAKE_BUILD_TYPE"


def normalise(given: str | None) -> str:
    """Return a build type as CMake spells it, or "" if none is given."""
    if given is None:
        return ""
    for build_type in BUILD_TYPES:
        if build_type.lower() == given.lower():
            return build_type
    raise UsageError(f"unknown build type `{given}`", remedy=suggest(given, BUILD_TYPES))


def override(resolved: ResolvedRecipe, build_type: str) -> ResolvedRecipe:
    """Give every stage the build type. If that changes anything, the bundle's name tells it."""
    cmake = resolved.recipe.cmake
    stages = list(cmake.stages.values()) or [cmake]
    if not build_type or all(_type_of(stage) == build_type.lower() for stage in stages):
        return resolved
    changed = {name: _with_type(stage, build_type) for name, stage in cmake.stages.items()}
    cmake = replace(_with_type(cmake, build_type), stages=changed)
    return replace(
        resolved,
        recipe=replace(resolved.recipe, cmake=cmake),
        options=resolved.options | {OPTION: build_type},
        name_parts=resolved.name_parts | {OPTION: build_type.lower()},
    )


def _type_of(stage: Stage) -> str:
    value = stage.defines.get(_VARIABLE, stage.build_type)
    if not isinstance(value, str):
        value = value.value
    return value.lower()


def _with_type(stage: AnyStage, build_type: str) -> AnyStage:
    defines = {name: value for name, value in stage.defines.items() if name != _VARIABLE}
    return replace(stage, build_type=build_type, defines=defines)
