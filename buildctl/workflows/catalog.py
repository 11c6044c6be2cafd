"""The recipes and platforms that there are."""

from collections.abc import Callable
from pathlib import Path

from buildctl.core.documents import Record
from buildctl.core.errors import UsageError
from buildctl.recipe import catalog as finder
from buildctl.recipe import resolving
from buildctl.store.context import Context


class Item(Record, frozen=True, omit_defaults=False):
    name: str
    file: Path
    description: str
    """For a file that cannot be read, what is wrong with it."""
    version: str = ""
    platforms: list[str] = []


class Catalog(Record, frozen=True):
    recipes: list[Item]
    platforms: list[Item]


def catalog(*, context: Context | None = None) -> Catalog:
    project = (context or Context()).project

    def recipe(name: str, file: Path) -> Item:
        found = resolving.load(file).recipe
        return Item(name, file, found.description, found.version, found.platforms)

    def platform(name: str, file: Path) -> Item:
        return Item(name, file, finder.load_platform(name, project).description)

    return Catalog(
        _items(finder.recipes(project), recipe), _items(finder.platforms(project), platform)
    )


def _items(files: dict[str, Path], read: Callable[[str, Path], Item]) -> list[Item]:
    items = []
    for name, file in sorted(files.items()):
        try:
            items.append(read(name, file))
        except UsageError as error:
            items.append(Item(name, file, f"error: {error.place}: {error.brief}"))
    return items
