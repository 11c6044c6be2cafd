"""One build with every input pinned. It holds no path of any machine, so its digest is the same everywhere."""

from typing import Any, Literal

from buildctl.core import digests, documents
from buildctl.core.documents import Record
from buildctl.recipe.model import Recipe
from buildctl.recipe.platform import Platform


class Local(Record, frozen=True):
    """A file or folder of the user's, known by its content alone."""

    kind: Literal["file", "folder"]
    digest: str
    name: str = ""
    """A file's name."""
    executable: bool = False
    carried: bool = False
    """Whether the bundle holds a copy, at `recipe/DIGEST`."""


class CondaPackage(Record, frozen=True):
    file: str
    """Its subdir and file name within the channel."""
    sha256: str
    size: int
    license: str = ""
    noarch: str = ""


class PypiFile(Record, frozen=True):
    project: str
    file: str
    sha256: str


class SdkPin(Record, frozen=True):
    version: str
    digest: str
    license: str = ""
    image: str = ""


class Step(Record, frozen=True, kw_only=True):
    recipe: Recipe
    """With `when` applied, text look-ups filled in, and each remote source's commit, file and sha256 set."""
    platform: Platform
    """With the recipe's `device.api` and `device.libraries` taken in."""
    options: dict[str, str] = {}
    variant: str = ""
    """The options that differ from their defaults, as the bundle's name spells them."""
    stages: list[str] = []
    """The order of the recipe's CMake stages, which JSON with sorted keys would lose."""
    host: str
    """The build machine's architecture."""
    local: dict[str, Local] = {}
    """By role: `sources.NAME`, `patches.NAME.N`, `files.N`, `folders.N`, `conan.index` or `.conanfile`, `toolchain`."""
    conda: dict[str, list[CondaPackage]] = {}
    """By role: `toolchain`, `tools`, `packages`, and those that are fetched only if the build asks for them."""
    pypi: list[PypiFile] = []
    sdks: dict[str, SdkPin] = {}
    conan_lock: dict[str, Any] = {}
    needs: list[str] = []
    """The ids of other steps."""
    tools: dict[str, str] = {}
    versions: dict[str, str] = {}
    """Those of buildctl's dependencies that decide bytes."""

    def __post_init__(self) -> None:
        # Equal steps must have one id and one manifest, whether they were planned, decoded or unpickled.
        documents.settle(self)

    @property
    def id(self) -> str:
        return digests.of_data(self)

    @property
    def dependencies(self) -> list[str]:
        return [*self.needs, *self.tools.values()]

    @property
    def folders(self) -> dict[str, Local]:
        """The sources that people edit between builds, by name."""
        local = {name: self.local.get(f"sources.{name}") for name in self.recipe.sources}
        return {name: each for name, each in local.items() if each and each.kind == "folder"}

    @property
    def title(self) -> str:
        """The bundle's name, which is also its top folder."""
        recipe = self.recipe
        revision = f"r{recipe.revision}" if recipe.revision else ""
        return "-".join(
            filter(None, [recipe.name, recipe.version, revision, self.platform.name, self.variant])
        )
