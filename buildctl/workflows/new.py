"""This command writes a recipe for an existing CMake project."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

import yaml

from buildctl.core.documents import Record
from buildctl.core.errors import UsageError
from buildctl.core.files import expand_home
from buildctl.recipe import catalog, cmake_project
from buildctl.recipe.cmake_project import CMakeProject
from buildctl.store.context import Context

_BUILDS_EXTRAS = re.compile(
    r"(?i)(^|_)(tests?|testing|examples?|samples?|benchmarks?|docs?|documentation)$"
)
_NEGATION = re.compile(r"(?i)(^|_)(no|disable|skip|without)_")
_PLAIN_NAME = re.compile(r"[\w.+-]+", re.ASCII)
_VERSION = re.compile(r"[0-9][A-Za-z0-9_.+~-]{0,63}")
_BEFORE_VERSION = re.compile(r"-v?(?=\d+\.\d)")
_BROUGHT_BY_BUILDCTL = re.compile(r"(?i)(scikit[-_]build[-_]core|cmake|ninja)(?![\w-])")


class NewRecipe(Record, frozen=True):
    """This is the recipe that has been written."""

    path: Path
    name: str
    version: str
    notes: list[str] = []
    """Each note names a guess that deserves a look."""


def new(folder: Path | str = ".", *, context: Context | None = None) -> NewRecipe:
    """Write FOLDER/recipe.yaml from what the project's files say. No recipe is ever replaced."""
    folder = expand_home(folder)
    if context:
        folder = context.project / folder
    cmake_folder = _cmake_folder(folder)
    for suffix in catalog.SUFFIXES:
        existing = folder / f"recipe{suffix}"
        if os.path.lexists(existing):
            raise UsageError(f"{existing} exists already", remedy="edit it, or move it away")

    recipe, notes = _draft(folder, cmake_folder)
    path = folder / "recipe.yaml"
    with path.open("x", encoding="utf-8") as file:
        yaml.dump(recipe, file, _Dumper, sort_keys=False, allow_unicode=True, width=120)
    return NewRecipe(path, recipe["name"], recipe["version"], notes)


class _Dumper(yaml.SafeDumper):
    """Recipes are read as text, so `1.10` and `OFF` need no quotes."""

    yaml_implicit_resolvers = {}


def _draft(folder: Path, cmake_folder: Path) -> tuple[dict[str, Any], list[str]]:
    """Return the recipe's data, and the notes on what was guessed."""
    project = cmake_project.read((folder / cmake_folder).resolve())
    pyproject = _read_pyproject(folder)
    notes = []
    name, version = _name_and_version(folder, project, pyproject.get("project", {}))
    if not version:
        version = "0.1.0"
        notes.append("the project states no version: 0.1.0 stands in for it")
    recipe: dict[str, Any] = {"schema": "1", "name": name, "version": version}
    recipe["sources"] = {name: {"path": "."}}

    for conanfile in ("conanfile.py", "conanfile.txt"):
        if (folder / conanfile).is_file():
            recipe.setdefault("conan", {"conanfile": conanfile})
    if cmake_folder.parts:
        recipe["cmake"] = {"source": str(cmake_folder)}
        notes.append(f"the CMake project is taken to be the one in {cmake_folder}")
    extras = [option for option, default in project.options.items() if _is_extra(option, default)]
    if extras:
        recipe.setdefault("cmake", {})["defines"] = dict.fromkeys(extras, "OFF")

    if pyproject:
        recipe["wheel"] = {"python": "3.11"}
        requirements = pyproject["build-system"].get("requires", [])
        needed = [text for text in requirements if not _BROUGHT_BY_BUILDCTL.match(text)]
        if needed:
            recipe["packages"] = {"pypi": needed}
            notes.append("add to `packages.pypi` whatever those packages depend on")
    elif not project.installs:
        recipe["bundle"] = _built_files(project, folder)
        notes.append("the project installs nothing, so `bundle` lists what it builds")
    return recipe, notes


def _cmake_folder(folder: Path) -> Path:
    """Find the top CMakeLists.txt, which many projects keep in cmake/ or build/cmake/."""
    for depth in ("", "*/", "*/*/"):
        files = folder.glob(f"{depth}CMakeLists.txt")
        found = sorted(file.parent.relative_to(folder) for file in files)
        likely = [path for path in found if "cmake" in path.name.lower()] or found
        if len(likely) > 1:
            raise UsageError(
                f"{folder} has several CMake projects",
                remedy=f"name one, such as {folder / likely[0]}",
            )
        if likely:
            return likely[0]
    raise UsageError(
        f"{folder} has no CMakeLists.txt", remedy="name the top folder of a CMake project"
    )


def _read_pyproject(folder: Path) -> dict[str, Any]:
    """Return the content of pyproject.toml if scikit-build-core builds it, and else nothing."""
    path = folder / "pyproject.toml"
    if not path.is_file():
        return {}
    try:
        pyproject = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as cause:
        raise UsageError(f"{path} is not valid TOML: {cause}", remedy="mend it") from cause
    if pyproject.get("build-system", {}).get("build-backend") != "scikit_build_core.build":
        return {}
    return pyproject


def _name_and_version(
    folder: Path, project: CMakeProject, metadata: dict[str, Any]
) -> tuple[str, str]:
    """Ask pyproject.toml, then CMake, then the folder, which for a release is like lz4-1.9.4."""
    folder_name, *folder_version = _BEFORE_VERSION.split(folder.resolve().name, maxsplit=1)
    name = _first_usable_name([str(metadata.get("name", "")), project.name, folder_name])
    for version in (str(metadata.get("version", "")), project.version, *folder_version):
        if _VERSION.fullmatch(version):
            return name, version
    return name, ""


def _first_usable_name(candidates: list[str]) -> str:
    for text in candidates:
        words = re.findall(r"[a-z0-9][a-z0-9_.+]*", text.lower())
        if words and "${" not in text:
            return "-".join(words)[:64]
    return "project"


def _built_files(project: CMakeProject, folder: Path) -> dict[str, str]:
    """Return a `bundle` section with the targets whose paths are known."""
    targets = []
    for target in project.targets.values():
        is_in_build_folder = not target.folder.startswith("/") and "$" not in target.folder
        if is_in_build_folder and _PLAIN_NAME.fullmatch(target.name):
            targets.append(target)
    if not targets:
        raise UsageError(
            f"{folder} has no install() rule, "
            "and no target whose file can be told without running CMake",
            remedy="add `install(TARGETS ...)` to its CMakeLists.txt, then run again",
        )
    # A static library is in the programs already.
    linked = [target for target in targets if target.kind != "ARCHIVE"]
    bundle = {}
    for target in linked or targets:
        file_name = Path(target.destination).name
        bundle[target.destination] = str(Path("$(build)", target.folder, file_name))
    return bundle


def _is_extra(option: str, default: str) -> bool:
    """Tell whether an option builds tests, examples or docs unless it is switched off."""
    is_on = default.upper() in ("ON", "TRUE", "YES", "1") or default.startswith("${")
    if not is_on or _NEGATION.search(option):
        return False
    return bool(_PLAIN_NAME.fullmatch(option) and _BUILDS_EXTRAS.search(option))
