"""This module finds recipes and platforms by name. The project's go before the built-in ones."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from buildctl.core.errors import UsageError, suggest
from buildctl.core.files import BUILT_IN, expand_home
from buildctl.recipe import decoding
from buildctl.recipe.platform import Platform
from buildctl.recipe.text import place_of, with_place

SUFFIXES = (".yaml", ".yml")
SYSTEMS = ("linux", "android")
_ARCHITECTURES = {
    "aarch64": "aarch64",
    "arm64": "aarch64",
    "arm64-v8a": "aarch64",
    "armv8": "aarch64",
    "x86_64": "x86_64",
    "x86-64": "x86_64",
    "amd64": "x86_64",
    "x64": "x86_64",
}
# These keys of a built-in toolchain depend on the compiler's version.
_COMPILER_KEYS = ("conda", "runtime", "conan", "clang")

PinCompiler = Callable[[str, dict[str, Any]], dict[str, Any]]
"""Given a built-in platform's name and its compiler's settings, this returns those to use."""


def architecture(name: str) -> str:
    """Return buildctl's own name for an architecture, given any of its usual names."""
    if name.lower() not in _ARCHITECTURES:
        raise UsageError(
            f"unknown architecture `{name}`",
            place=place_of(name),
            remedy=suggest(name.lower(), _ARCHITECTURES),
        )
    return _ARCHITECTURES[name.lower()]


def recipes(project: Path) -> dict[str, Path]:
    """Return the file of every recipe that can be asked for by name."""
    folders = [*sorted(BUILT_IN.glob("recipes/*")), *sorted(project.glob("recipes/*"))]
    return {file.parent.name: file for file in _recipes_in(folders)}


def find_recipes(given: Sequence[str | Path], project: Path) -> list[Path]:
    """Return the files for names or paths.

    With none given, this is the project's recipe.yaml, or else all that its recipes/ holds.
    """
    if given:
        return [find_recipe(str(each), project) for each in given]
    own = _recipes_in([project]) or _recipes_in(sorted(project.glob("recipes/*")))
    if not own:
        raise UsageError(
            "no recipe is named, and this folder has none",
            remedy="name one from `buildctl list`, or run `buildctl new`",
        )
    return [file.resolve() for file in own]


def find_recipe(given: str, project: Path, beside: Path | None = None) -> Path:
    """Return the file for a name or a path. `beside` is the folder of the recipe that asks."""
    path = (beside or project) / expand_home(given)
    may_be_name = "/" not in given and not given.startswith(".")
    folders = [path]
    if may_be_name:
        folders = [project / "recipes" / given, BUILT_IN / "recipes" / given, path]
    found = _recipes_in(folders)
    if found:
        return found[0].resolve()
    if path.is_file() and (path.suffix in SUFFIXES or not may_be_name):
        return path.resolve()
    if may_be_name and not given.endswith(SUFFIXES):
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
    """Return the YAML files, by name, in a built-in folder and in the project's of that name."""
    files = [*sorted((BUILT_IN / folder).glob("*")), *sorted((project / folder).glob("*"))]
    return {file.stem: file for file in files if file.suffix in SUFFIXES}


def platforms(project: Path) -> dict[str, Path]:
    """Return the file of every platform, by name."""
    return descriptions(project, "toolchains")


def load_platform(name: str, project: Path, pin: PinCompiler | None = None) -> Platform:
    """Return a platform, with what it extends filled in and its toolchain's paths made whole."""
    known = platforms(project)
    system, _, arch = name.lower().partition("-")
    usual_spelling = f"{system}-{_ARCHITECTURES.get(arch)}"
    if name not in known and usual_spelling in known:
        name = usual_spelling
    data = _read_platform(name, known, pin, children=())
    return decoding.decode(data, Platform, "the platform")


def _read_platform(
    name: str, known: dict[str, Path], pin: PinCompiler | None, children: tuple[str, ...]
) -> dict[str, Any]:
    """`children` names the platforms that extend this one, and are being read."""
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
    own = decoding.read_versioned(known[name])
    own.setdefault("name", with_place(name, ""))
    if own["name"] != name:
        raise UsageError(f"`name` must be `{name}`, like the file", place=place_of(own["name"]))
    toolchain = own.get("toolchain")
    for key in ("file", "folders"):
        if isinstance(toolchain, dict) and key in toolchain:
            toolchain[key] = _make_absolute(toolchain[key], known[name].parent)
    is_built_in = known[name].parent == BUILT_IN / "toolchains"
    if pin and is_built_in and "conda" in own["toolchain"]:
        _pin_compiler(name, own["toolchain"], pin)
    parent = own.get("extends")
    if isinstance(parent, str):
        _inherit(own, _read_platform(parent, known, pin, (*children, name)))
    return own


def _pin_compiler(name: str, toolchain: dict[str, Any], pin: PinCompiler) -> None:
    own = {key: toolchain[key] for key in _COMPILER_KEYS if key in toolchain}
    pinned = pin(name, own)
    for key in _COMPILER_KEYS:
        # An equal value stays, since it knows the line that it was written on.
        if key in pinned and pinned[key] != own.get(key):
            toolchain[key] = pinned[key]


def _inherit(own: dict[str, Any], parent: dict[str, Any]) -> None:
    toolchain = own.get("toolchain")
    # Another toolchain file means another compiler, to which the parent's settings do not apply.
    if isinstance(toolchain, dict) and "file" not in toolchain:
        for key, inherited in parent.get("toolchain", {}).items():
            toolchain.setdefault(key, inherited)
            if isinstance(inherited, dict) and isinstance(toolchain[key], dict):
                toolchain[key] = inherited | toolchain[key]
    for key, inherited in parent.items():
        if key != "description":
            own.setdefault(key, inherited)


def _make_absolute(path: Any, folder: Path) -> Any:
    """The types are not checked yet, so anything that is no path is left for that check."""
    if isinstance(path, list):
        return [_make_absolute(each, folder) for each in path]
    if not isinstance(path, str) or path.startswith("$("):
        return path
    return with_place(os.path.normpath(folder / expand_home(path)), place_of(path))


def _recipes_in(folders: Iterable[Path]) -> list[Path]:
    """Return the recipe of each folder that has one."""
    found = []
    for folder in folders:
        for suffix in SUFFIXES:
            file = folder / f"recipe{suffix}"
            if file.is_file():
                found.append(file)
                break
    return found
