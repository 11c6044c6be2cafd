"""buildctl.lock keeps the answer to each open request of a project's recipes.

A request is something like a git tag or a range of versions. It is looked up only once.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, TypeVar, cast, get_args

from buildctl.core import digests, documents, files
from buildctl.core.documents import Record
from buildctl.core.errors import MissingError, UsageError
from buildctl.recipe.step import CondaPackage, Download, PypiFile
from buildctl.store.context import Context

T = TypeVar("T")
Section = Literal["git", "pypi", "conda", "conan", "downloads"]

FORMAT = 1
NAME = "buildctl.lock"
BUILT_IN = files.BUILT_IN / "toolchains" / NAME


class Pins(Record, frozen=True):
    """This is the content of a lock file. Each section leads from requests to their answers."""

    format: int
    git: dict[str, str] = {}
    pypi: dict[str, PypiFile] = {}
    conda: dict[str, list[CondaPackage]] = {}
    conan: dict[str, dict[str, Any]] = {}
    downloads: dict[str, dict[str, list[Download]]] = {}
    """What a project itself downloads stands under its recipe's name and its configuration."""


class Lock:
    """This lays a project's pins over the built-in ones. `update` sets the project's aside."""

    def __init__(self, context: Context, path: Path | None = None, *, update: bool = False) -> None:
        self.context = context
        self.path = path or context.project / NAME
        self._fresh = Pins(FORMAT)
        self._layers = [self._fresh]
        if not update:
            self._layers.append(_read(self.path))
        if self.path != BUILT_IN:
            self._layers.append(_read(BUILT_IN))

    def pin(self, section: Section, request: str, resolve: Callable[[], T]) -> T:
        """Return the answer to a request. Only if no lock has one is `resolve` called for it."""
        for pins in self._layers:
            answers = getattr(pins, section)
            if request in answers:
                return cast(T, answers[request])
        if self.context.offline:
            raise MissingError(
                f"{self.path} does not pin {request}, and --offline forbids looking it up",
                remedy="run `buildctl fetch` with the same arguments where there is a network",
            )
        with self.context.reporter.task(f"pin {request}"):
            answer = resolve()
        getattr(self._fresh, section)[request] = answer
        return answer

    def downloads(self, recipe: str) -> dict[str, list[Download]]:
        """Return what a recipe's project is known to download, in each configuration."""
        for pins in self._layers:
            if recipe in pins.downloads:
                return pins.downloads[recipe]
        return {}

    def set_downloads(self, recipe: str, downloads: dict[str, list[Download]]) -> None:
        """Replace all that is known of what a recipe's project downloads."""
        self._fresh.downloads[recipe] = downloads

    def save(self, *, always: bool = False) -> None:
        """Add the new pins to the file. With none, no file is made unless `always` asks for one."""
        if self._fresh == Pins(FORMAT) and not always:
            return
        with self.context.store.exclusive("tmp", digests.of_data(self.path)):
            pins = _read(self.path)
            for section in get_args(Section):
                getattr(pins, section).update(getattr(self._fresh, section))
            files.write(self.path, documents.pretty(pins))


def find(recipe: Path, project: Path) -> Path:
    """Return the lock for a recipe, which is the nearest one at or above it.

    If there is none yet, it belongs to the project, or beside a recipe from outside the project.
    """
    if recipe.is_relative_to(files.BUILT_IN / "recipes"):
        return project / NAME
    for folder in recipe.parents:
        if (folder / NAME).is_file():
            return folder / NAME
    if recipe.is_relative_to(project):
        return project / NAME
    return recipe.parent / NAME


def _read(path: Path) -> Pins:
    if not path.exists():
        return Pins(FORMAT)
    return documents.decode(
        path.read_bytes(), Pins, newest=FORMAT, name=str(path), error=UsageError
    )
