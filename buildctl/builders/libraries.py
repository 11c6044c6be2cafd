"""This module decides which file is meant by the name of a library that another file needs.

For a file that the build has linked, the linker has said so. A prebuilt file is followed along
its own RUNPATH, and then into the folders that the build declares.
"""

import filecmp
import hashlib
import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from buildctl.audit import tree
from buildctl.audit.binary import mapped
from buildctl.audit.elf import Elf
from buildctl.builders import mounts
from buildctl.builders.records import Link, Records
from buildctl.builders.workspace import Workspace
from buildctl.core.errors import BuildctlError

_ORIGIN = re.compile(r"^\$(ORIGIN|\{ORIGIN\})")
# Neither stripping nor a change of RUNPATH touches these sections.
_CODE_AND_DATA = (".text", ".rodata", ".data", ".data.rel.ro")


@dataclass(frozen=True)
class Dependent:
    """This is a file whose libraries are looked for."""

    name: str
    """This is its path in the bundle."""
    file: Elf
    origin: Path
    link: Link | None
    """This link made the file or, if it is prebuilt, the file that led to it."""
    is_prebuilt: bool


class LibraryFinder:
    """This finds the libraries of one build, and returns their real paths."""

    def __init__(
        self, workspace: Workspace, records: Records, conan_folders: Iterable[Path | str]
    ) -> None:
        self._runtime = [workspace.real(folder) for folder in workspace.runtime_folders]
        self._workspace = workspace
        self._records = records
        self._conan_folders = [workspace.real(folder) for folder in conan_folders]
        self._files: dict[Path, Elf | None] = {}

    def dependent(self, name: str, file: Elf, origin: Path, via: Link | None = None) -> Dependent:
        """Describe a file of the bundle, to which the link `via` may have led."""
        link = self._records.link_of(file.path, origin)
        return Dependent(name, file, origin, link or via, is_prebuilt=link is None)

    def meant_by(self, dependent: Dependent, library: str) -> list[Elf]:
        """Return the files that the linker read under this name, or that the RUNPATH leads to."""
        if not dependent.is_prebuilt:
            return self._read_by(dependent.link, library)
        paths = []
        for entry in dependent.file.runpath or dependent.file.rpath:
            if _ORIGIN.match(entry):
                paths.append(Path(f"{dependent.origin.parent}{_ORIGIN.sub('', entry)}", library))
            elif entry.startswith("/"):
                paths.append(self._workspace.real(entry) / library)
        return self._libraries(paths)[:1]

    def to_bring(self, dependent: Dependent, library: str) -> Elf | None:
        """Return the file to copy into the bundle under this name, if there is one."""
        found = self._bundleable(self.meant_by(dependent, library))
        found = found or self._bundleable(self._read_by(dependent.link, library))
        found = found or self._in_declared_folders(dependent, library)
        found = found or self._libraries(folder / library for folder in self._runtime)
        return next(iter(found), None)

    def is_from_runtime(self, path: Path) -> bool:
        """Tell whether a library that is brought along is one of the toolchain's."""
        return not self._is_own(path)

    def seen(self, path: Path) -> Path:
        """Return where the build sees one of its own files, or one of conan's."""
        world = self._workspace.world
        for folder in (world.root, world.input(mounts.CONAN)):
            if path.is_relative_to(world.real(folder)):
                return folder / path.relative_to(world.real(folder))
        return path

    def conflict(self, library: str, first: str, second: str) -> BuildctlError:
        """Return the error for a name that two files claim, each of which is described."""
        return BuildctlError(
            f"two different files are called {library}, and the device would load only one",
            detail=f"{first}\n{second}",
            remedy="link and bundle the same one everywhere, or give each a SONAME of its own",
        )

    def shown(self, path: Path) -> str:
        """Return a file's path as the user knows it."""
        return self._workspace.with_users_paths(str(self.seen(path)))

    def _read_by(self, link: Link | None, library: str) -> list[Elf]:
        if link is None:
            return []
        return self._named(library, link.inputs)

    def _in_declared_folders(self, dependent: Dependent, library: str) -> list[Elf]:
        workspace = self._workspace
        # A vendor's files lie side by side, or in bin/ and lib/.
        folders = [dependent.origin.parent, dependent.origin.parent.parent / "lib"]
        if dependent.link:
            folders += dependent.link.searched_folders
        folders += self._conan_folders
        paths = [folder / library for folder in folders]
        for prefix in (workspace.destdir, workspace.needs):
            paths += sorted(
                path for path in workspace.real(prefix).rglob("*") if path.name == library
            )
        built = [link.output for link in self._records.links if link.output]
        found = self._bundleable([*self._libraries(paths), *self._named(library, built)])
        for other in found[1:]:
            if not is_same_library(found[0], other):
                raise self.conflict(
                    library,
                    f"{dependent.name} is prebuilt, and may mean {self.shown(found[0].path)}",
                    f"or {self.shown(other.path)}",
                )
        return found

    def _named(self, library: str, paths: Iterable[Path]) -> list[Elf]:
        """Return those libraries that a file would need under this name."""
        candidates = self._libraries(path for path in paths if path.suffix not in (".o", ".a"))
        names = {file.path: posixpath.basename(file.soname) for file in candidates}
        return [file for file in candidates if library == (names[file.path] or file.path.name)]

    def _bundleable(self, found: list[Elf]) -> list[Elf]:
        """Leave out the toolchain's and the SDKs' files, which may be stubs or the device's own."""
        return [file for file in found if self._is_own(file.path)]

    def _is_own(self, path: Path) -> bool:
        world = self._workspace.world
        folders = [world.folder, world.real(world.input(mounts.CONAN))]
        return any(path.is_relative_to(folder) for folder in folders)

    def _libraries(self, paths: Iterable[Path]) -> list[Elf]:
        """Return those of the files that the platform could load."""
        found = []
        for path in paths:
            if path not in self._files:
                self._files[path] = self._library(path)
            found.append(self._files[path])
        return [file for file in found if file]

    def _library(self, path: Path) -> Elf | None:
        platform = self._workspace.step.platform
        real = self._workspace.world.follow(path)
        if real is None or not real.is_file():
            return None
        file = tree.read(real)
        if not (isinstance(file, Elf) and file.is_loadable_on(platform.arch)):
            return None
        return file if file.system in ("", platform.os) else None


def is_same_library(first: Elf, second: Elf) -> bool:
    """Tell whether two files are one library, though one may be stripped or have a new RUNPATH."""
    if filecmp.cmp(first.path, second.path, shallow=False):
        return True
    code = _code_digests(first)
    return bool(code) and code == _code_digests(second)


def _code_digests(file: Elf) -> dict[str, bytes]:
    found = {}
    with mapped(file.path) as data:
        for section in file.sections:
            if section.name in _CODE_AND_DATA:
                content = data[section.offset : section.offset + section.size]
                found[section.name] = hashlib.sha256(content).digest()
    return found
