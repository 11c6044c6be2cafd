"""This module makes the first draft of a recipe from a project's files, and runs no CMake."""

import ast
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from buildctl.core.errors import UsageError
from buildctl.recipe import cmake_project, presets
from buildctl.recipe.cmake_project import CMakeProject
from buildctl.workflows.new import switches, versions
from buildctl.workflows.new.draft import Draft

_PLAIN_PATH = re.compile(r"[\w.+-][\w./+ -]*", re.ASCII)
_BROUGHT_BY_BUILDCTL = re.compile(r"(?i)(scikit[-_]build[-_]core|cmake|ninja)(?![\w-])")
_TARGET_TYPES = {"RUNTIME": "EXECUTABLE", "LIBRARY": "SHARED_LIBRARY", "ARCHIVE": "STATIC_LIBRARY"}


def from_files(
    path: Path, folder: Path, source: dict[str, str], preset: str | None, *, may_be_wheel: bool
) -> Draft:
    """Return the draft of the recipe at `path`, for the project whose files are in `folder`."""
    is_in_place = source == {"path": "."}
    cmake_folder = _cmake_folder(folder)
    project = cmake_project.read((folder / cmake_folder).resolve())
    pyproject = _read_pyproject(folder)
    metadata = pyproject.get("project", {})

    release = folder.resolve().name
    release_name, release_version = versions.split_release(release, is_release=not is_in_place)
    name = _first_usable_name([str(metadata.get("name", "")), project.name, release_name])
    draft = Draft(path, name, source)
    candidates = [str(metadata.get("version", "")), project.version]
    if is_in_place:
        candidates.append(versions.from_checkout(folder.resolve()))
    candidates += [release_version, versions.from_file(folder)]
    draft.version = next(filter(versions.is_usable, candidates), "")

    # A recipe can name only a conanfile that lies on this machine.
    if is_in_place:
        draft.conanfile = _conanfile(folder)
    if cmake_folder.parts:
        draft.cmake_source = str(cmake_folder)
        if not is_in_place:
            draft.cmake_source = f"$(sources.{name})/{cmake_folder}"
        draft.notes.append(f"the CMake project is taken to be the one in {cmake_folder}")
    for option, default in project.options.items():
        value = switches.against_extras(option, default)
        if value:
            draft.defines[option] = value
    if preset:
        _add_preset(draft, folder, cmake_folder, preset)

    if pyproject and may_be_wheel:
        draft.is_wheel = True
        draft.notes.append(
            "the recipe builds the wheel that pyproject.toml describes;"
            " `new --no-wheel` writes one for the project's own programs and libraries"
        )
        requirements = pyproject["build-system"].get("requires", [])
        draft.pypi = [text for text in requirements if not _BROUGHT_BY_BUILDCTL.match(text)]
        if draft.pypi:
            draft.notes.append("add to `packages.pypi` whatever those packages depend on")
    else:
        draft.installs = project.installs
        draft.bundle = bundle_of(_certain_outputs(project))
    return draft


def bundle_of(outputs: Mapping[str, str]) -> dict[str, str]:
    """Return a `bundle` section for the build folder's files, given with their targets' types."""
    paths = [path for path in outputs if _PLAIN_PATH.fullmatch(path)]
    # A static library is in the programs already.
    linked = [path for path in paths if outputs[path] != "STATIC_LIBRARY"]
    bundle = {}
    for path in linked or paths:
        folder = "bin" if outputs[path] == "EXECUTABLE" else "lib"
        bundle[f"{folder}/{Path(path).name}"] = f"$(build)/{path}"
    return bundle


def _certain_outputs(project: CMakeProject) -> dict[str, str]:
    outputs = {}
    for target in project.targets.values():
        path = Path(target.folder, Path(target.destination).name)
        outputs[str(path)] = _TARGET_TYPES[target.kind]
    return outputs


def _add_preset(draft: Draft, folder: Path, cmake_folder: Path, preset: str) -> None:
    top = folder.resolve()
    variables, left_out = presets.variables(top / cmake_folder, preset)
    draft.build_type = variables.pop("CMAKE_BUILD_TYPE", "")
    for name, value in variables.items():
        text = value.replace("$(", "$$(").replace(str(top), f"$(sources.{draft.name})")
        # CMake only warns of a preset's variable that the project does not use.
        draft.define_optionally(name, text)
    if left_out:
        names = ", ".join(left_out)
        draft.notes.append(f"the preset's {names} are left out, as the platform decides them")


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


def _conanfile(folder: Path) -> str:
    """Return the conanfile that names the project's dependencies. Many only package the project."""
    if (folder / "conanfile.txt").is_file():
        return "conanfile.txt"
    try:
        tree = ast.parse((folder / "conanfile.py").read_bytes())
    except (OSError, SyntaxError, ValueError):
        return ""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            names.add(node.id)
        elif isinstance(node, ast.Attribute):
            names.add(node.attr)
        elif isinstance(node, ast.ImportFrom) and node.module == "conans":
            # Only conan 1 can load it.
            return ""
    return "conanfile.py" if names & {"requires", "tool_requires"} else ""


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


def _first_usable_name(candidates: list[str]) -> str:
    for text in candidates:
        words = re.findall(r"[a-z0-9][a-z0-9_.+]*", text.lower())
        if words and "${" not in text:
            return "-".join(words)[:64]
    return "project"
