"""A step is one build with every input pinned.

It holds no path of any machine and no secret, so its digest is the same everywhere, and it can
stand in a bundle's manifest.
"""

from typing import Any, Literal

from buildctl.core import digests, documents
from buildctl.core.documents import Record
from buildctl.recipe import roles
from buildctl.recipe.model import Recipe, Source, Stage
from buildctl.recipe.platform import Platform
from buildctl.recipe.roles import CondaRole, Role


class LocalInput(Record, frozen=True):
    """This is a file or folder of the user's, known by its content alone."""

    kind: Literal["file", "folder"]
    digest: str
    name: str = ""
    """A file keeps its name. A folder has none."""
    executable: bool = False
    carried: bool = False
    """If this is set, the bundle holds a copy at `recipe/DIGEST`."""


class CondaPackage(Record, frozen=True):
    """This is one pinned package from conda-forge."""

    file: str
    """The subdir and the file's name locate it within the channel."""
    sha256: str
    size: int
    license: str = ""
    noarch: str = ""


class PypiFile(Record, frozen=True):
    """This is one pinned file from a Python package index."""

    project: str
    file: str
    sha256: str


class Download(Record, frozen=True):
    """This is a file or a git commit that a project's own build files fetch."""

    url: str
    revision: str = ""
    """For a repository, this is the tag, branch or commit that the project names."""
    sha256: str = ""
    commit: str = ""
    is_tag: bool = False

    @property
    def title(self) -> str:
        """Return what the project asks for, which is the same before and after it is pinned."""
        return f"{self.url} at {self.revision}" if self.revision else self.url


class SdkPin(Record, frozen=True):
    """This is a vendor's SDK, known by the digest of its files."""

    version: str
    digest: str
    license: str = ""
    image: str = ""


class Step(Record, frozen=True, kw_only=True):
    """This is one recipe for one platform and one choice of options, with nothing left open."""

    recipe: Recipe
    """Its `when` blocks are applied, its text look-ups filled in, and its sources pinned."""
    platform: Platform
    """It includes what the recipe's `device` adds."""
    options: dict[str, str] = {}
    variant: str = ""
    """These are the options that differ from their defaults, as the bundle's name spells them."""
    stages: list[str] = []
    """This keeps the order of the CMake stages, which JSON with sorted keys would lose."""
    host: str
    """This is the build machine's architecture."""
    local: dict[Role, LocalInput] = {}
    private_environment: dict[str, str] = {}
    """Each variable of a private recipe's `environment` stands here with its value's digest."""
    conda: dict[CondaRole, list[CondaPackage]] = {}
    pypi: list[PypiFile] = []
    downloads: list[Download] = []
    sdks: dict[str, SdkPin] = {}
    conan_lock: dict[str, Any] = {}
    needs: list[str] = []
    """These are the ids of other steps, as are the values of `tools`."""
    tools: dict[str, str] = {}
    versions: dict[str, str] = {}
    """These are the versions of those of buildctl's own dependencies that decide bytes."""

    def __post_init__(self) -> None:
        # Equal steps must have one id, whether they were planned, decoded or unpickled.
        documents.normalise_defaults(self)

    @property
    def id(self) -> str:
        """Return the digest of all the inputs."""
        return digests.of_data(self)

    @property
    def title(self) -> str:
        """Return the bundle's name, which is also that of its top folder."""
        parts = [self.recipe.name, self.recipe.version]
        if self.recipe.revision:
            parts.append(f"r{self.recipe.revision}")
        parts.append(self.platform.name)
        if self.variant:
            parts.append(self.variant)
        return "-".join(parts)

    @property
    def configuration(self) -> str:
        """Return the platform and the options, which decide what a project downloads."""
        return f"{self.platform.name} {self.variant}".strip()

    @property
    def dependencies(self) -> list[str]:
        """Return the ids of the steps that this one names directly."""
        return [*self.needs, *self.tools.values()]

    @property
    def remote_sources(self) -> dict[str, Source]:
        """Return the sources that are fetched, by name."""
        sources = self.recipe.sources
        return {name: sources[name] for name in sources if not self.local_source(name)}

    @property
    def compiler_folders(self) -> dict[Role, LocalInput]:
        """Return the user's own compiler and sysroot, which are used where they are."""
        return {role: each for role, each in self.local.items() if roles.is_compiler_folder(role)}

    @property
    def folders(self) -> list[str]:
        """Return the names of the sources that are local folders, which people edit."""
        names = []
        for name in self.recipe.sources:
            local = self.local_source(name)
            if local and local.kind == "folder":
                names.append(name)
        return names

    @property
    def cmake_stages(self) -> dict[str, Stage]:
        """Return the stages in order. A recipe that only bundles files of its sources has none."""
        cmake = self.recipe.cmake
        if self.stages:
            return {name: cmake.stages[name] for name in self.stages}
        if self.bundles_installed_files or self._bundles("$(build)"):
            return {"": cmake}
        return {}

    @property
    def bundles_installed_files(self) -> bool:
        """Tell whether the bundle takes anything that the project's install rules write."""
        return not self.recipe.bundle or self._bundles("$(install)") or self._bundles("$(destdir)")

    def needs_install(self, stage: str) -> bool:
        """Tell whether the build fails if a stage cannot be installed."""
        if self.recipe.wheel:
            return True
        choice = self.cmake_stages[stage].install
        if choice is not None:
            return choice
        return stage in self.stages[:-1] or self.bundles_installed_files

    def _bundles(self, lookup: str) -> bool:
        return any(lookup in origin for origin in self.recipe.bundle.values())

    def local_source(self, name: str) -> LocalInput | None:
        """Return the local file or folder that a source is, or None if it is fetched."""
        return self.local.get(roles.source(name))
