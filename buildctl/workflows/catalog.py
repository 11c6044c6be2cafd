"""This command lists the recipes and platforms that there are."""

from collections.abc import Callable
from pathlib import Path

from buildctl.core.documents import Record
from buildctl.core.errors import UsageError
from buildctl.recipe import resolving
from buildctl.recipe.catalog import load_platform, platforms, recipes
from buildctl.store.context import Context


class CatalogEntry(Record, frozen=True, omit_defaults=False):
    """This is one recipe or platform."""

    name: str
    file: Path
    description: str
    """For a file that cannot be read, this says what is wrong with it."""
    version: str = ""
    platforms: list[str] = []


class Catalog(Record, frozen=True):
    """This lists all that can be asked for by name."""

    recipes: list[CatalogEntry]
    platforms: list[CatalogEntry]


def catalog(*, context: Context | None = None) -> Catalog:
    """Return the project's recipes and platforms, and the built-in ones."""
    project = (context or Context()).project

    def read_recipe(name: str, file: Path) -> CatalogEntry:
        recipe = resolving.load(file).recipe
        return CatalogEntry(name, file, recipe.description, recipe.version, recipe.platforms)

    def read_platform(name: str, file: Path) -> CatalogEntry:
        return CatalogEntry(name, file, load_platform(name, project).description)

    return Catalog(
        recipes=_entries(recipes(project), read_recipe),
        platforms=_entries(platforms(project), read_platform),
    )


def _entries(
    files: dict[str, Path], read: Callable[[str, Path], CatalogEntry]
) -> list[CatalogEntry]:
    entries = []
    for name, file in sorted(files.items()):
        try:
            entries.append(read(name, file))
        except UsageError as error:
            entries.append(CatalogEntry(name, file, f"error: {error.place}: {error.brief}"))
    return entries
