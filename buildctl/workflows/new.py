"""Write a recipe for an existing CMake project."""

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
from buildctl.store.context import Context

_EXTRAS = re.compile(
    r"(?i)(^|_)(tests?|testing|examples?|samples?|benchmarks?|docs?|documentation)$"
)
_PLAIN = re.compile(r"[\w.+-]+", re.ASCII)
_OWN_REQUIREMENTS = re.compile(r"(?i)(scikit[-_]build[-_]core|cmake|ninja)(?![\w-])")


class Written(Record, frozen=True):
    path: Path
    name: str
    version: str
    notes: list[str] = []
    """What was guessed, and deserves a look."""


def new(folder: Path | str = ".", *, context: Context | None = None) -> Written:
    """Write FOLDER/recipe.yaml from what the project's files say. An existing recipe is never replaced."""
    folder = expand_home(folder)
    if context:
        folder = context.project / folder
    inner = _cmake_folder(folder)
    for suffix in catalog.SUFFIXES:
        if os.path.lexists(existing := folder / f"recipe{suffix}"):
            raise UsageError(f"{existing} exists already", remedy="edit it, or move it away")

    project, python = cmake_project.read((folder / inner).resolve()), _python_project(folder)
    metadata = python.get("project", {})
    # A release unpacks to a folder such as lz4-1.9.4.
    stem, released, *_ = *re.split(r"-v?(?=\d+\.\d)", folder.resolve().name, maxsplit=1), ""
    name = _name(str(metadata.get("name", "")), project.name, stem)
    version = next(
        (
            v
            for v in (str(metadata.get("version", "")), project.version, released)
            if _is_version(v)
        ),
        "",
    )
    notes = [] if version else ["the project states no version: 0.1.0 stands in for it"]
    recipe: dict[str, Any] = {"schema": "1", "name": name, "version": version or "0.1.0"}
    recipe["sources"] = {name: {"path": "."}}
    if conanfile := next(
        (file for file in ("conanfile.py", "conanfile.txt") if (folder / file).is_file()), None
    ):
        recipe["conan"] = {"conanfile": conanfile}
    if inner.parts:
        recipe["cmake"] = {"source": str(inner)}
        notes.append(f"the CMake project is taken to be the one in {inner}")
    if extras := [
        option for option, default in project.options.items() if _is_extra(option, default)
    ]:
        recipe.setdefault("cmake", {})["defines"] = dict.fromkeys(extras, "OFF")
    if python:
        needed = [
            text
            for text in python["build-system"].get("requires", [])
            if not _OWN_REQUIREMENTS.match(text)
        ]
        recipe |= {"wheel": {"python": "3.11"}} | ({"packages": {"pypi": needed}} if needed else {})
        notes += ["add to `packages.pypi` whatever those packages depend on"] if needed else []
    elif not project.installs:
        recipe["bundle"] = _outputs(project, folder)
        notes.append("the project installs nothing, so `bundle` lists what it builds")

    with (folder / "recipe.yaml").open("x", encoding="utf-8") as file:
        yaml.dump(recipe, file, _Dumper, sort_keys=False, allow_unicode=True, width=120)
    return Written(folder / "recipe.yaml", name, recipe["version"], notes)


class _Dumper(yaml.SafeDumper):
    """Recipes are read as text, so `1.10` and `OFF` need no quotes."""

    yaml_implicit_resolvers = {}


def _cmake_folder(folder: Path) -> Path:
    """Many projects keep their CMake files apart, in cmake/ or build/cmake/."""
    for pattern in ("", "*/", "*/*/"):
        found = sorted(
            path.parent.relative_to(folder) for path in folder.glob(f"{pattern}CMakeLists.txt")
        )
        if found := [path for path in found if "cmake" in path.name.lower()] or found:
            if found[1:]:
                raise UsageError(
                    f"{folder} has several CMake projects",
                    remedy=f"name one, such as {folder / found[0]}",
                )
            return found[0]
    raise UsageError(
        f"{folder} has no CMakeLists.txt", remedy="name the top folder of a CMake project"
    )


def _python_project(folder: Path) -> dict[str, Any]:
    """pyproject.toml, if scikit-build-core builds it."""
    if not (path := folder / "pyproject.toml").is_file():
        return {}
    try:
        found = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as cause:
        raise UsageError(f"{path} is not valid TOML: {cause}", remedy="mend it") from cause
    return (
        found
        if found.get("build-system", {}).get("build-backend") == "scikit_build_core.build"
        else {}
    )


def _outputs(project: cmake_project.CMakeProject, folder: Path) -> dict[str, str]:
    targets = [
        t
        for t in project.targets.values()
        if _PLAIN.fullmatch(t.name) and not re.search(r"^/|\$", t.folder)
    ]
    # A static library is in the programs already.
    targets = [target for target in targets if target.kind != "ARCHIVE"] or targets
    if not targets:
        raise UsageError(
            f"{folder} has no install() rule, and no target whose file can be told without running CMake",
            remedy="add `install(TARGETS ...)` to its CMakeLists.txt, then run again",
        )
    return {
        target.destination: str(Path("$(build)", target.folder, Path(target.destination).name))
        for target in targets
    }


def _name(*candidates: str) -> str:
    words = (
        re.findall(r"[a-z0-9][a-z0-9_.+]*", text.lower()) for text in candidates if "${" not in text
    )
    return "-".join(next(filter(None, words), ["project"]))[:64]


def _is_version(text: str) -> bool:
    return bool(re.fullmatch(r"[0-9][A-Za-z0-9_.+~-]{0,63}", text))


def _is_extra(option: str, default: str) -> bool:
    is_on = default.upper() in ("ON", "TRUE", "YES", "1") or default.startswith("${")
    negative = re.search(r"(?i)(^|_)(no|disable|skip|without)_", option)
    return is_on and not negative and bool(_PLAIN.fullmatch(option) and _EXTRAS.search(option))
