"""Finding recipes and platforms by name: the project's first, then the built-in ones."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from buildctl.core.errors import UsageError, suggest
from buildctl.core.files import BUILT_IN, expand_home
from buildctl.recipe import checking
from buildctl.recipe.platform import Platform
from buildctl.recipe.text import Text, place_of, placed

SUFFIXES = (".yaml", ".yml")
_ARCHITECTURES = dict.fromkeys(
    ("aarch64", "arm64", "arm64-v8a", "armv8"), "aarch64"
) | dict.fromkeys(("x86_64", "x86-64", "amd64", "x64"), "x86_64")


def architecture(name: str) -> str:
    if name.lower() not in _ARCHITECTURES:
        raise UsageError(
            f"unknown architecture `{name}`",
            place=place_of(name),
            remedy=suggest(name.lower(), _ARCHITECTURES),
        )
    return _ARCHITECTURES[name.lower()]


def recipes(project: Path) -> dict[str, Path]:
    folders = [folder for root in (BUILT_IN, project) for folder in sorted(root.glob("recipes/*"))]
    return {folder.name: file for folder in folders if (file := _recipe_in(folder))}


def find_recipes(given: Sequence[str | Path], project: Path) -> list[Path]:
    """With none given, the project's own: its recipe.yaml, or else all in its recipes/."""
    if given:
        return [find_recipe(str(each), project) for each in given]
    for folders in ([project], sorted(project.glob("recipes/*"))):
        if found := [file.resolve() for folder in folders if (file := _recipe_in(folder))]:
            return found
    raise UsageError(
        "no recipe is named, and this folder has none",
        remedy="name one from `buildctl list`, or run `buildctl new`",
    )


def find_recipe(given: str, project: Path, beside: Path | None = None) -> Path:
    """The file for a name or a path. `beside` is the folder of the recipe that asks, if one does."""
    path = (beside or project) / expand_home(given)
    named = (
        []
        if "/" in given or given.startswith(".")
        else [root / "recipes" / given for root in (project, BUILT_IN)]
    )
    for folder in [*named, path]:
        if file := _recipe_in(folder):
            return file.resolve()
    if path.is_file() and (path.suffix in SUFFIXES or not named):
        return path.resolve()
    if named and not given.endswith(SUFFIXES):
        raise UsageError(
            f"unknown recipe `{given}`",
            place=place_of(given),
            remedy=suggest(given, recipes(project)),
        )
    raise UsageError(
        f"there is no recipe at {given}",
        place=place_of(given),
        remedy="`buildctl new FOLDER` writes one for a project",
    )


def descriptions(project: Path, folder: str) -> dict[str, Path]:
    """The YAML files in a folder of the project's and in the built-in one of that name."""
    files = [file for root in (BUILT_IN, project) for file in sorted((root / folder).glob("*"))]
    return {file.stem: file for file in files if file.suffix in SUFFIXES}


def platforms(project: Path) -> dict[str, Path]:
    return descriptions(project, "toolchains")


def load_platform(name: str, project: Path) -> Platform:
    """The platform, with what it extends filled in, and its toolchain's files as full paths."""
    known = platforms(project)
    system, _, arch = name.lower().partition("-")
    if name not in known and (spelt_out := f"{system}-{_ARCHITECTURES.get(arch)}") in known:
        name = spelt_out
    return checking.construct(
        checking.check(_read_platform(name, known, ()), Platform, "the platform"), Platform
    )


def _read_platform(name: str, known: dict[str, Path], children: tuple[str, ...]) -> dict[str, Any]:
    if name not in known:
        raise UsageError(
            f"unknown platform `{name}`", place=place_of(name), remedy=suggest(name, known)
        )
    if name in children:
        raise UsageError(
            f"platform `{name}` extends itself",
            place=place_of(name),
            remedy="give it a name of its own",
        )
    own = checking.read_versioned(known[name])
    if own.setdefault("name", Text(name)) != name:
        raise UsageError(f"`name` must be `{name}`, like the file", place=place_of(own["name"]))
    toolchain = own.get("toolchain")
    for key in ("file", "folders"):
        if isinstance(toolchain, dict) and key in toolchain:
            toolchain[key] = _anchored(toolchain[key], known[name].parent)
    if isinstance(parent := own.get("extends"), str):
        inherited = _read_platform(parent, known, (*children, name))
        inherited.pop("description", None)
        # Another toolchain file means another compiler, of which nothing in the parent's toolchain holds.
        if isinstance(toolchain, dict) and "file" not in toolchain:
            for key, value in inherited.get("toolchain", {}).items():
                toolchain[key] = (
                    value | toolchain[key]
                    if _both_map(value, toolchain.get(key))
                    else toolchain.get(key, value)
                )
        own.update({key: value for key, value in inherited.items() if key not in own})
    return own


def _anchored(path: Any, folder: Path) -> Any:
    if isinstance(path, list):
        return [_anchored(each, folder) for each in path]
    if not isinstance(path, str) or path.startswith("$("):
        return path
    return placed(os.path.normpath(folder / expand_home(path)), place_of(path))


def _both_map(first: object, second: object) -> bool:
    return isinstance(first, dict) and isinstance(second, dict)


def _recipe_in(folder: Path) -> Path | None:
    return next(
        (file for suffix in SUFFIXES if (file := folder / f"recipe{suffix}").is_file()), None
    )
