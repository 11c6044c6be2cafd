"""This module turns a recipe's file into the recipe for one platform and one set of options.

Nothing is fetched or hashed here.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from buildctl.core.errors import UsageError
from buildctl.core.units import version_key
from buildctl.recipe import conditions, constraints, decoding, lookups, options
from buildctl.recipe.model import Option, Recipe
from buildctl.recipe.platform import Platform
from buildctl.recipe.text import place_of, with_place

_FILLED_BY_THE_BUILD = ("cmake", "environment", "bundle", "wheel")
_FILLED_ON_THE_DEVICE = ("device", "tests", "profile")
_ACCELERATIONS = ("batch", "precompile")
_SHARED_BY_STAGES = ("source", "build-type", "generator", "defines", "flags", *_ACCELERATIONS)
_BUILD_PATHS = ("build", "destdir", "install", "needs", "python", "toolchain", "toolchain-file")


class RecipeFile(msgspec.Struct, frozen=True):
    """This is a recipe as it is written, both as checked plain data and as a model."""

    file: Path
    data: dict[str, Any]
    recipe: Recipe


class ResolvedRecipe(msgspec.Struct, frozen=True):
    """This is a recipe with its `when` blocks applied and its text look-ups filled in."""

    file: Path
    recipe: Recipe
    platform: Platform
    options: dict[str, str]
    name_parts: dict[str, str]
    """Each option that shows in the bundle's name has its part of that name here."""

    @property
    def variant(self) -> str:
        """Return the end of the bundle's name, which tells its options."""
        return options.variant(self.name_parts)

    def with_options_of(self, dependency: "ResolvedRecipe") -> "ResolvedRecipe":
        """Add the options that change a dependency, since they change this bundle too."""
        inherited = {name: dependency.options[name] for name in dependency.name_parts}
        return replace(
            self,
            options=inherited | self.options,
            name_parts=dependency.name_parts | self.name_parts,
        )


def load(file: Path) -> RecipeFile:
    """Read a recipe, and check its keys and types."""
    data = decoding.check(decoding.read_versioned(file), Recipe, "the recipe")
    return RecipeFile(file, data, decoding.construct(data, Recipe))


def missing_options(written: RecipeFile, given: Mapping[str, str]) -> dict[str, Option]:
    """Return the options that have no default and are not given."""
    missing = {}
    for name, option in written.recipe.options.items():
        if option.default is None and name not in given:
            missing[name] = option
    return missing


def apply_conditions(
    written: RecipeFile, platform: Platform, given: Mapping[str, str], host: str
) -> dict[str, Any]:
    """Return the recipe's data with `when` applied. An option with no value matches nothing."""
    declared = written.recipe.options
    facts: dict[str, set[str]] = {
        "os": {platform.os},
        "arch": {platform.arch},
        "host": {host},
        "platform": {platform.name, platform.family, platform.extends},
    }
    for name in declared:
        facts[f"options.{name}"] = set()
    for name, value in options.choose(declared, given).items():
        facts[f"options.{name}"] = {value}
    return conditions.apply(written.data, facts, declared)


def resolve(
    written: RecipeFile, platform: Platform, given: Mapping[str, str], host: str
) -> ResolvedRecipe:
    """Return the recipe for a platform, the given options and a build machine's architecture."""
    data = apply_conditions(written, platform, given, host)
    if data.get("unsupported"):
        raise UsageError(
            f"{written.recipe.name} cannot be built for {platform.name} here",
            place=place_of(data["unsupported"]),
            detail=data["unsupported"],
        )
    chosen = options.choose(written.recipe.options, given)
    platform = _raise_to_device(platform, data.get("device", {}))
    machine = {
        "os": platform.os,
        "arch": platform.arch,
        "platform": platform.name,
        "api": str(platform.api),
        "host": host,
    }
    values = machine | {"name": data["name"], "version": data["version"]}
    values |= {f"options.{name}": value for name, value in chosen.items()}
    recipe = _fill_recipe(data, values, platform)
    constraints.check(recipe, place_of(written.data["name"]))

    toolchain = replace(
        platform.toolchain,
        defines=lookups.fill(platform.toolchain.defines, machine, later=None),
        runtime=lookups.fill(platform.toolchain.runtime, machine, later=None),
    )
    libraries = [*platform.libraries, *recipe.device.libraries]
    platform = replace(platform, libraries=libraries, toolchain=toolchain)
    name_parts = options.name_parts(written.recipe.options, chosen)
    return ResolvedRecipe(written.file, recipe, platform, chosen, name_parts)


def _raise_to_device(platform: Platform, device: dict[str, Any]) -> Platform:
    """A recipe's `device` may ask for a newer API level or glibc than the platform has."""
    platform = replace(platform, api=max(platform.api, device.get("api", 0)))
    glibc = device.get("glibc", "")
    if platform.glibc and version_key(glibc) > version_key(platform.glibc):
        return replace(platform, glibc=glibc)
    return platform


def _fill_recipe(data: dict[str, Any], values: dict[str, str], platform: Platform) -> Recipe:
    """Fill in the look-ups, except those that only a build or a device can answer."""
    paths = _path_lookups(data, platform)
    variables = lookups.fill(data.pop("variables", {}), values, later=paths)
    values = values | {f"variables.{name}": value for name, value in variables.items()}
    data.pop("options", None)
    data.pop("platforms", None)
    _complete_stages(data)
    filled = {}
    for key, value in data.items():
        if key in _FILLED_BY_THE_BUILD:
            filled[key] = lookups.fill(value, values, later=paths)
        elif key in _FILLED_ON_THE_DEVICE:
            filled[key] = lookups.fill(value, values, later=None)
        else:
            filled[key] = lookups.fill(value, values)
    return decoding.construct(filled, Recipe)


def _path_lookups(data: dict[str, Any], platform: Platform) -> set[str]:
    """Return the look-ups that only a work folder can answer."""
    names = set(_BUILD_PATHS)
    for name in data.get("sources", {}):
        names.add(f"sources.{name}")
    for name in data.get("tools", {}):
        names.add(f"tools.{name}")
    for name in [*data.get("sdks", {}), *platform.toolchain.sdks]:
        names |= {f"sdks.{name}", f"sdks.{name}.version"}
    for name in data.get("cmake", {}).get("stages", {}):
        names.add(f"stages.{name}.build")
    return names


def _complete_stages(data: dict[str, Any]) -> None:
    """Give every stage its source folder, and the settings that `cmake` has for all stages."""
    first_source = ""
    if data.get("sources"):
        first_source = f"$(sources.{next(iter(data['sources']))})"
    cmake = dict(data.get("cmake", {}))
    cmake["source"] = _within(first_source, cmake.get("source", ""))
    if "stages" in cmake:
        shared = {key: cmake[key] for key in _SHARED_BY_STAGES if key in cmake}
        cmake["stages"] = {
            name: _inherit(shared, stage, first_source) for name, stage in cmake["stages"].items()
        }
    data["cmake"] = cmake


def _within(first_source: str, source: str) -> str:
    """A plain path is one within the first source."""
    if source.startswith("$("):
        return source
    return with_place(f"{first_source}/{source}".rstrip("/"), place_of(source))


def _inherit(shared: dict[str, Any], stage: dict[str, Any], first_source: str) -> dict[str, Any]:
    combined = {
        "source": _within(first_source, stage.get("source", shared["source"])),
        "defines": shared.get("defines", {}) | stage.get("defines", {}),
        "flags": [*shared.get("flags", []), *stage.get("flags", [])],
    }
    return shared | stage | combined
