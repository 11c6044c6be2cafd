"""buildctl.lock keeps the answer to each open request of a project's recipes.

A request is something like a git tag or a range of versions. It is looked up only once. Answers
that come with buildctl, such as its compilers, are copied in, so that no upgrade changes them.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeVar, cast, get_args

from buildctl.core import digests, documents, files
from buildctl.core.documents import Record
from buildctl.core.errors import MissingError, UsageError
from buildctl.recipe.reading import shown
from buildctl.recipe.step import CondaPackage, Download, PypiFile
from buildctl.store.context import Context

T = TypeVar("T")
Section = Literal["git", "pypi", "conda", "conan", "downloads", "toolchains", "versions"]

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
    toolchains: dict[str, dict[str, Any]] = {}
    """Each built-in platform stands here with those of its settings that name the compiler."""
    versions: dict[str, str] = {}
    """CMake and the like are installed with buildctl, so a lock can only record their versions."""


class Lock:
    """This lays a project's pins over the built-in ones. `update` sets the project's aside."""

    def __init__(self, context: Context, path: Path | None = None, *, update: bool = False) -> None:
        self.context = context
        self.path = path or context.project / NAME
        self._stored = Pins(FORMAT) if update else _read(self.path)
        self._fresh = Pins(FORMAT)
        """These have been looked up in this call."""
        self._defaults = Pins(FORMAT)
        """These have been taken from buildctl itself, since the file lacks them."""

    @cached_property
    def _built_in(self) -> Pins:
        return Pins(FORMAT) if self.path == BUILT_IN else _read(BUILT_IN)

    def pin(self, section: Section, request: str, resolve: Callable[[], T]) -> T:
        """Return the answer to a request. Only if no lock has one is `resolve` called for it."""
        for pins in (self._fresh, self._stored):
            answers = getattr(pins, section)
            if request in answers:
                return cast(T, answers[request])
        built_in = getattr(self._built_in, section)
        if request in built_in:
            getattr(self._defaults, section)[request] = built_in[request]
            return cast(T, built_in[request])
        self.require_may_look_up(request)
        with self.context.reporter.task(f"pin {request}"):
            answer = resolve()
        getattr(self._fresh, section)[request] = answer
        return answer

    def toolchain(self, platform: str, settings: dict[str, Any]) -> dict[str, Any]:
        """Return the pinned settings of a built-in platform's compiler, or else today's."""
        if platform in self._stored.toolchains:
            return self._stored.toolchains[platform]
        self._defaults.toolchains[platform] = settings
        return settings

    def record_versions(self, installed: Mapping[str, str]) -> None:
        """Take note of the versions of CMake and the like that a build is to use."""
        for name, version in installed.items():
            if self._stored.versions.get(name) != version:
                self._defaults.versions[name] = version

    def downloads(self, recipe: str) -> dict[str, list[Download]]:
        """Return what a recipe's project is known to download, in each configuration."""
        for pins in (self._fresh, self._stored, self._built_in):
            if recipe in pins.downloads:
                return pins.downloads[recipe]
        return {}

    def set_downloads(self, recipe: str, downloads: dict[str, list[Download]]) -> None:
        """Replace all that is known of what a recipe's project downloads."""
        self._fresh.downloads[recipe] = downloads

    def require_may_look_up(self, request: str) -> None:
        """Refuse a new pin if the call may not change the lock, or has no network."""
        self._require_unlocked([f"it does not pin {request}"])
        if self.context.offline:
            raise MissingError(
                f"{self.path} does not pin {request}, and --offline forbids looking it up",
                remedy="run `buildctl fetch` with the same arguments where there is a network",
            )

    def save(self, *, always: bool = False) -> None:
        """Add what was looked up. With nothing, no file is made unless `always` asks for one."""
        if always or self._fresh != Pins(FORMAT):
            self._add(self._fresh)

    def save_defaults(self) -> None:
        """Add what was taken from buildctl itself."""
        if self._defaults == Pins(FORMAT):
            return
        self._require_unlocked(self._describe_defaults())
        self._add(self._defaults)
        for line in self._describe_other_versions():
            self.context.reporter.warn(f"{shown(self.path)} has changed, since {line}")
        if self._defaults.toolchains:
            platforms = " and ".join(sorted(self._defaults.toolchains))
            self.context.reporter.note(
                f"pinned the compilers for {platforms} in {shown(self.path)}; commit that file"
            )

    def _add(self, new: Pins) -> None:
        with self.context.store.exclusive("tmp", digests.of_data(self.path)):
            pins = _read(self.path)
            for section in get_args(Section):
                getattr(pins, section).update(getattr(new, section))
            files.write(self.path, documents.pretty(pins))

    def _require_unlocked(self, reasons: list[str]) -> None:
        if not self.context.locked:
            return
        if not self.path.exists():
            reasons = ["there is no such file yet"]
        raise UsageError(
            f"{shown(self.path)} would have to change, and --locked forbids that",
            detail="\n".join(reasons),
            remedy="build once without --locked, and commit the lock",
        )

    def _describe_defaults(self) -> list[str]:
        defaults = self._defaults
        lacking = [f"the compiler for {platform}" for platform in defaults.toolchains]
        lacking += [*defaults.conda, *defaults.pypi]
        lacking += [name for name in defaults.versions if name not in self._stored.versions]
        return [*self._describe_other_versions(), *(f"it does not pin {each}" for each in lacking)]

    def _describe_other_versions(self) -> list[str]:
        lines = []
        for name, installed in self._defaults.versions.items():
            recorded = self._stored.versions.get(name)
            if recorded:
                lines.append(f"this buildctl has {name} {installed} in place of {recorded}")
        return lines


def find(recipe: Path, project: Path) -> Path:
    """Return the lock for a recipe, which is the nearest one at or above it.

    If there is none yet, it belongs to the project, or beside a recipe from outside the project.
    """
    if recipe.is_relative_to(files.BUILT_IN / "recipes"):
        return project / NAME
    for folder in recipe.parents:
        if (folder / NAME).is_file():
            return folder / NAME
    if not recipe.is_relative_to(project):
        return recipe.parent / NAME
    # A folder that merely holds checkouts, as a home folder does, is no place to commit a lock.
    if _checkout_of(project / NAME) is None:
        return (_checkout_of(recipe) or project) / NAME
    return project / NAME


def _checkout_of(file: Path) -> Path | None:
    for folder in file.parents:
        if (folder / ".git").exists():
            return folder
    return None


def _read(path: Path) -> Pins:
    if not path.exists():
        return Pins(FORMAT)
    return documents.decode(
        path.read_bytes(), Pins, newest=FORMAT, name=str(path), error=UsageError
    )
