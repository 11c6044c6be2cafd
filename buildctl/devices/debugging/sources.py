"""Debug information names a source's files by the folder in which every build sees that source.

This module finds the folders of this machine that stand for those.
"""

import posixpath
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from buildctl.core.errors import UsageError, suggest
from buildctl.core.files import expand_home
from buildctl.devices.bundles import UnpackedBundle
from buildctl.recipe.model import Recipe

BUILD_FOLDER = "/buildctl/src"


def shorten(path: str) -> str:
    """Return a path from debug information as NAME/FILE, if it lies in one of the sources."""
    return posixpath.normpath(path).removeprefix(f"{BUILD_FOLDER}/")


def substitutions(
    project: Path, bundle: UnpackedBundle, given: Mapping[str, Path]
) -> dict[str, Path]:
    """Map each source's folder in the build to its folder here.

    A source is where `given` says, or else where the project's recipe of the same name has it.
    """
    manifest = bundle.manifest
    recipes = [step.recipe for step in [*manifest.dependencies.values(), manifest.build]]
    _check_given(bundle, recipes, given)
    local_folders = dict(_local_sources(project))
    found = {}
    for recipe in recipes:
        for name, source in recipe.sources.items():
            folder = given.get(name) or local_folders.get((recipe.name, name))
            if folder:
                found[f"{BUILD_FOLDER}/{source.folder or name}"] = folder.resolve()
    return found


def _check_given(bundle: UnpackedBundle, recipes: list[Recipe], given: Mapping[str, Path]) -> None:
    known: set[str] = set()
    for recipe in recipes:
        known.update(recipe.sources)
    for name, path in given.items():
        if name not in known:
            raise UsageError(f"{bundle.title} has no source `{name}`", remedy=suggest(name, known))
        if not path.is_dir():
            raise UsageError(
                f"--source {name}={path} is not a folder", remedy="gdb reads only unpacked sources"
            )


def _local_sources(project: Path) -> Iterator[tuple[tuple[str, str], Path]]:
    """Yield the source folders of the project's recipes and of all that those need.

    Each comes with the names of its recipe and of the source.
    """
    from buildctl.recipe import catalog, resolving

    recipe_files = list(catalog.recipes(project).values())
    with suppress(UsageError):
        recipe_files += catalog.find_recipes([], project)
    for file in recipe_files:
        # A recipe that does not load has no sources to offer, and need not stop the debugger.
        with suppress(UsageError):
            recipe = resolving.load(file).recipe
            for name, source in recipe.sources.items():
                folder = file.parent / expand_home(source.path)
                if source.path and folder.is_dir():
                    yield (recipe.name, name), folder
            for needed in recipe.needs:
                needed_file = catalog.find_recipe(needed, project, beside=file.parent)
                if needed_file not in recipe_files:
                    recipe_files.append(needed_file)
