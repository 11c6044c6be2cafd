"""This command writes a recipe for an existing CMake project."""

import os
import re
import tomllib
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import yaml

from buildctl.core.documents import Record
from buildctl.core.errors import BuildctlError, UsageError
from buildctl.core.files import expand_home
from buildctl.inputs import origins
from buildctl.inputs.project_downloads import addresses
from buildctl.recipe import catalog, cmake_project, presets
from buildctl.recipe.cmake_project import CMakeProject
from buildctl.store.context import Context, opened

_BUILDS_EXTRAS = re.compile(
    r"(?i)(^|_)(tests?|testing|examples?|samples?|benchmarks?|docs?|documentation)$"
)
_NEGATION = re.compile(r"(?i)(^|_)(no|disable|skip|without)_")
_PLAIN_NAME = re.compile(r"[\w.+-]+", re.ASCII)
_VERSION = re.compile(r"[0-9][A-Za-z0-9_.+~-]{0,63}")
_BEFORE_VERSION = re.compile(r"-v?(?=\d+\.\d)")
_BROUGHT_BY_BUILDCTL = re.compile(r"(?i)(scikit[-_]build[-_]core|cmake|ninja)(?![\w-])")
_NO_VERSION = "the project states no version: 0.1.0 stands in for it"
_MOST_TRIALS = 3


class NewRecipe(Record, frozen=True):
    """This is the recipe that has been written."""

    path: Path
    name: str
    version: str
    notes: list[str] = []
    """Each note names a guess that deserves a look."""


def new(
    folder: Path | str = ".",
    *,
    origin: Path | str | None = None,
    tag: str | None = None,
    preset: str | None = None,
    configure: bool = True,
    context: Context | None = None,
) -> NewRecipe:
    """Write FOLDER/recipe.yaml for the project there, or for the one that `origin` names.

    `origin` is an archive's path or address, or a git repository. With `configure`, CMake is run
    in a build's sandbox to learn more. No recipe is ever replaced.
    """
    folder = expand_home(folder)
    if context:
        folder = context.project / folder
    for suffix in catalog.SUFFIXES:
        existing = folder / f"recipe{suffix}"
        if os.path.lexists(existing):
            raise UsageError(f"{existing} exists already", remedy="edit it, or move it away")
    if tag and not origin:
        raise UsageError("--tag needs a repository", remedy="name one with --from")

    with opened(context) as context, ExitStack() as stack:
        source, files = {"path": "."}, folder
        if origin:
            scratch = stack.enter_context(context.store.scratch())
            source, files = origins.obtain(context, str(origin), tag, folder, scratch)
        recipe, notes = _draft(files, source, preset)
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / "recipe.yaml"
        path.touch(exist_ok=False)
        _write(path, recipe)
        # These two kinds would have much more to fetch and build before CMake could run.
        if configure and not recipe.keys() & {"conan", "wheel"}:
            _complete(context, path, recipe, notes)
    return NewRecipe(path, recipe["name"], recipe["version"], notes)


def _write(path: Path, recipe: dict[str, Any]) -> None:
    with path.open("w", encoding="utf-8") as file:
        yaml.dump(recipe, file, _Dumper, sort_keys=False, allow_unicode=True, width=120)


def _complete(context: Context, path: Path, recipe: dict[str, Any], notes: list[str]) -> None:
    """Configure the project for Arm, and add what that shows to the recipe and the notes."""
    from buildctl.engine import trial
    from buildctl.planning.plan import plan
    from buildctl.planning.request import Request

    for _ in range(_MOST_TRIALS):
        try:
            seen = trial.configure(
                context, plan(context, Request([path.resolve()], arch="aarch64"))
            )
        except BuildctlError as error:
            notes.append(f"the project was not configured, since {error.brief}")
            return
        # What tests and examples ask for does not count, so it is tried again without them.
        if not _switch_off_extras(recipe, seen.switches):
            break
        _write(path, recipe)

    if _NO_VERSION in notes and _VERSION.fullmatch(seen.version):
        recipe["version"] = seen.version
        notes.remove(_NO_VERSION)
    # With a `*` in an address, a project would allow itself more than it has asked for.
    plain = [url for url in seen.downloads if addresses.is_remote(url) and "*" not in url]
    remote = [addresses.pattern_for(url) for url in plain]
    if remote:
        recipe["downloads"] = remote
        notes.append(
            f"the project downloads {', '.join(remote)}: keep under `downloads` only what you"
            " trust; a build names any more that it needs"
        )
    for package in seen.missing_packages:
        notes.append(
            f"the project requires the package {package}: add a recipe for it under `needs`,"
            " or ConanCenter's under `conan.requires`"
        )
    if seen.failure and not (remote or seen.missing_packages):
        notes.append(f"{seen.failure.brief}; a build shows why")
    _write(path, recipe)


def _switch_off_extras(recipe: dict[str, Any], switches: dict[str, str]) -> bool:
    """Add a define for each option that builds tests or the like, and tell whether any is new."""
    known = recipe.get("cmake", {}).get("defines", {})
    extras = [name for name in switches if name not in known and _is_extra(name, switches[name])]
    for name in extras:
        # One such option may exist only while another is on.
        define = {"value": "OFF", "optional": "true"}
        recipe.setdefault("cmake", {}).setdefault("defines", {})[name] = define
    return bool(extras)


class _Dumper(yaml.SafeDumper):
    """Recipes are read as text, so `1.10` and `OFF` need no quotes."""

    yaml_implicit_resolvers = {}


def _draft(
    folder: Path, source: dict[str, str], preset: str | None
) -> tuple[dict[str, Any], list[str]]:
    """Return the recipe's data, and the notes on what was guessed."""
    cmake_folder = _cmake_folder(folder)
    project = cmake_project.read((folder / cmake_folder).resolve())
    pyproject = _read_pyproject(folder)
    notes = []
    name, version = _name_and_version(folder, project, pyproject.get("project", {}))
    if not version:
        version = "0.1.0"
        notes.append(_NO_VERSION)
    recipe: dict[str, Any] = {"schema": "1", "name": name, "version": version}
    recipe["sources"] = {name: source}

    for conanfile in ("conanfile.py", "conanfile.txt"):
        # A recipe can name only a conanfile that lies on this machine.
        if source == {"path": "."} and (folder / conanfile).is_file():
            recipe.setdefault("conan", {"conanfile": conanfile})
    if cmake_folder.parts:
        recipe["cmake"] = {"source": str(cmake_folder)}
        if source != {"path": "."}:
            recipe["cmake"]["source"] = f"$(sources.{name})/{cmake_folder}"
        notes.append(f"the CMake project is taken to be the one in {cmake_folder}")
    extras = [option for option, default in project.options.items() if _is_extra(option, default)]
    if extras:
        recipe.setdefault("cmake", {})["defines"] = dict.fromkeys(extras, "OFF")
    if preset:
        notes += _add_preset(recipe, folder, cmake_folder, preset)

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


def _add_preset(recipe: dict[str, Any], folder: Path, cmake_folder: Path, preset: str) -> list[str]:
    """Add a preset's variables to the recipe, and return a note on any that are left out."""
    top = folder.resolve()
    variables, left_out = presets.variables(top / cmake_folder, preset)
    settings = recipe.setdefault("cmake", {})
    if "CMAKE_BUILD_TYPE" in variables:
        settings["build-type"] = variables.pop("CMAKE_BUILD_TYPE")
    for name, value in variables.items():
        text = value.replace("$(", "$$(").replace(str(top), f"$(sources.{recipe['name']})")
        # CMake only warns of a preset's variable that the project does not use.
        settings.setdefault("defines", {})[name] = {"value": text, "optional": "true"}
    if left_out:
        return [f"the preset's {', '.join(left_out)} are left out, as the platform decides them"]
    return []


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
