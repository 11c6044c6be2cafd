"""From a recipe's file to the recipe for one platform and one set of options. Nothing is fetched or hashed here."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from buildctl.core.errors import UsageError
from buildctl.core.units import version_key
from buildctl.recipe import checking, conditions, lookups, options, rules
from buildctl.recipe.model import Option, Recipe
from buildctl.recipe.platform import Platform
from buildctl.recipe.text import place_of, placed

_FILLED_BY_THE_BUILD = ("cmake", "environment", "bundle", "wheel")
_FILLED_ON_THE_DEVICE = ("device", "tests", "profile")
_ACCELERATIONS = ("batch", "batch-folders", "seconds", "precompile")
_SHARED_BY_STAGES = ("source", "build-type", "generator", "defines", "flags", *_ACCELERATIONS)


class Loaded(msgspec.Struct, frozen=True):
    file: Path
    data: dict[str, Any]
    recipe: Recipe
    """As it is written."""


class Resolved(msgspec.Struct, frozen=True):
    file: Path
    recipe: Recipe
    platform: Platform
    options: dict[str, str]
    spelt: dict[str, str]
    """Those of them that show in the bundle's name."""

    @property
    def variant(self) -> str:
        return options.variant(self.spelt)

    def inheriting(self, needed: "Resolved") -> "Resolved":
        """An option that changes what a recipe needs changes its bundle too, so the name must tell."""
        inherited = {name: needed.options[name] for name in needed.spelt}
        return Resolved(
            self.file,
            self.recipe,
            self.platform,
            inherited | self.options,
            needed.spelt | self.spelt,
        )


def load(file: Path) -> Loaded:
    data = checking.check(checking.read_versioned(file), Recipe, "the recipe")
    return Loaded(file, data, checking.construct(data, Recipe))


def missing_options(loaded: Loaded, given: Mapping[str, str]) -> dict[str, Option]:
    return {
        name: o
        for name, o in loaded.recipe.options.items()
        if o.default is None and name not in given
    }


def applied(
    loaded: Loaded, platform: Platform, given: Mapping[str, str], host: str
) -> dict[str, Any]:
    """The recipe's data with `when` applied. An option that has no value matches nothing."""
    declared = loaded.recipe.options
    chosen = options.choose(declared, given)
    facts: dict[str, set[str]] = {"os": {platform.os}, "arch": {platform.arch}, "host": {host}}
    facts["platform"] = {platform.name, platform.family, platform.extends}
    facts |= {f"options.{name}": {chosen[name]} if name in chosen else set() for name in declared}
    return conditions.apply(loaded.data, facts, declared)


def resolve(loaded: Loaded, platform: Platform, given: Mapping[str, str], host: str) -> Resolved:
    data = applied(loaded, platform, given, host)
    if reason := data.get("unsupported"):
        raise UsageError(
            f"{loaded.recipe.name} cannot be built for {platform.name} here",
            place=place_of(reason),
            detail=reason,
        )
    chosen = options.choose(loaded.recipe.options, given)
    platform = replace(platform, api=max(platform.api, data.get("device", {}).get("api", 0)))
    needed_glibc = data.get("device", {}).get("glibc", "")
    if platform.glibc and version_key(needed_glibc) > version_key(platform.glibc):
        platform = replace(platform, glibc=needed_glibc)
    machine = {
        "os": platform.os,
        "arch": platform.arch,
        "platform": platform.name,
        "api": str(platform.api),
        "host": host,
    }
    values = machine | {"name": data["name"], "version": data["version"]}
    values |= {f"options.{name}": value for name, value in chosen.items()}
    paths = _path_lookups(data, platform)
    variables = lookups.fill(data.pop("variables", {}), values, paths)
    values |= {f"variables.{name}": value for name, value in variables.items()}
    for key in ("options", "platforms"):
        data.pop(key, None)
    _complete_stages(data)
    later = dict.fromkeys(_FILLED_BY_THE_BUILD, paths) | dict.fromkeys(_FILLED_ON_THE_DEVICE)
    recipe = checking.construct(
        {key: lookups.fill(data[key], values, later.get(key, ())) for key in data}, Recipe
    )
    rules.check(recipe, place_of(loaded.data["name"]))
    toolchain = replace(
        platform.toolchain,
        defines=lookups.fill(platform.toolchain.defines, machine, None),
        runtime=lookups.fill(platform.toolchain.runtime, machine, None),
    )
    platform = replace(
        platform, libraries=[*platform.libraries, *recipe.device.libraries], toolchain=toolchain
    )
    return Resolved(
        loaded.file, recipe, platform, chosen, options.spell(loaded.recipe.options, chosen)
    )


def _path_lookups(data: dict[str, Any], platform: Platform) -> set[str]:
    """The look-ups that only a work folder can answer."""
    sdks = [*data.get("sdks", {}), *platform.toolchain.sdks]
    return {
        *("build", "destdir", "install", "needs", "python", "toolchain", "toolchain-file"),
        *(f"{kind}.{name}" for kind in ("sources", "tools") for name in data.get(kind, {})),
        *(f"sdks.{name}{part}" for name in sdks for part in ("", ".version")),
        *(f"stages.{name}.build" for name in data.get("cmake", {}).get("stages", {})),
    }


def _complete_stages(data: dict[str, Any]) -> None:
    cmake = data["cmake"] = dict(data.get("cmake", {}))
    first = f"$(sources.{next(iter(data['sources']))})" if data.get("sources") else ""
    cmake["source"] = _within(first, cmake.get("source", ""))
    shared = {key: cmake[key] for key in _SHARED_BY_STAGES if key in cmake}
    if "stages" in cmake:
        cmake["stages"] = {
            name: _inherit(shared, stage, first) for name, stage in cmake["stages"].items()
        }


def _within(first: str, source: str) -> str:
    """A plain path is one within the first source."""
    return (
        source
        if source.startswith("$(")
        else placed(f"{first}/{source}".rstrip("/"), place_of(source))
    )


def _inherit(shared: dict[str, Any], stage: dict[str, Any], first: str) -> dict[str, Any]:
    combined = {
        "source": _within(first, stage.get("source", shared["source"])),
        "defines": shared.get("defines", {}) | stage.get("defines", {}),
        "flags": [*shared.get("flags", []), *stage.get("flags", [])],
    }
    return shared | stage | combined
