"""This module brings in the libraries that the device lacks, and lets each file find them."""

import posixpath
import shutil
from collections import deque
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from buildctl.audit.elf import Elf
from buildctl.audit.loader import REPLACEABLE, Loader, is_relative, route, stays_inside, too_new
from buildctl.audit.tree import FileTree
from buildctl.builders.libraries import Dependent, LibraryFinder, is_same_library
from buildctl.core import files, process
from buildctl.recipe.platform import Platform


@dataclass(frozen=True)
class _Claim:
    """This says that a file means a certain library by a name."""

    dependent: Dependent
    library: str
    meant: Elf


class Libraries:
    """This completes one staged tree. What cannot be found is left for the audit to report."""

    def __init__(
        self, tree: Path, platform: Platform, finder: LibraryFinder, origins: Mapping[str, Path]
    ) -> None:
        self.brought: dict[str, Path] = {}
        """Each library that was brought in stands here with its origin."""
        self._tree = tree
        self._platform = platform
        self._finder = finder
        self._origins = origins
        self._claims: list[_Claim] = []

    def bring(self, strip: Path | None) -> None:
        """Copy the missing libraries into lib/."""
        self._choose(Loader(FileTree(self._tree), self._platform))
        self.brought = dict(sorted(self.brought.items()))
        for name, origin in self.brought.items():
            with files.replacing(self._tree / name) as copy:
                if strip and self._finder.is_from_runtime(origin):
                    process.run([strip, "--strip-unneeded", "-o", copy, origin])
                else:
                    shutil.copyfile(origin, copy)
                copy.chmod(0o755)

    def connect(self, patchelf: Path) -> None:
        """Mend the search paths, and refuse the tree if a file would load the wrong library."""
        loader = mend_search_paths(self._tree, self._platform, self.brought, patchelf)
        for claim in self._claims:
            self._check(loader, claim)

    def _choose(self, loader: Loader) -> None:
        queue: deque[Dependent] = deque()
        visited: set[tuple[str, Path]] = set()

        def add(dependent: Dependent) -> None:
            if (dependent.name, dependent.origin) in visited:
                return
            visited.add((dependent.name, dependent.origin))
            # What the linker has chosen goes before what is looked up for a prebuilt file.
            if dependent.is_prebuilt:
                queue.append(dependent)
            else:
                queue.appendleft(dependent)

        for name, file in loader.files.items():
            add(self._finder.dependent(name, file, self._origins[name]))
        while queue:
            dependent = queue.popleft()
            for needed in dependent.file.needed:
                provider = self._provide(loader, dependent, posixpath.basename(needed))
                if provider:
                    name, file = provider
                    add(self._finder.dependent(name, file, file.path, dependent.link))

    def _provide(
        self, loader: Loader, dependent: Dependent, library: str
    ) -> tuple[str, Elf] | None:
        """See to one need, and return the library's path in the bundle with its original."""
        platform = self._platform
        if platform.has(library):
            if not (library in REPLACEABLE and too_new(dependent.file, library, platform)):
                return None
            meant = []
        else:
            meant = self._finder.meant_by(dependent, library)
        self._claims += [_Claim(dependent, library, file) for file in meant]

        staged = loader.anywhere(library)
        if staged:
            # What the library needs in turn may lie beside its original.
            return (loader.file_at(staged) or staged, meant[0]) if meant else None
        name = f"lib/{library}"
        # The toolchain's stub for a later Android would only hide that the device lacks it.
        if name in self.brought or name in loader.tree.names or library in platform.libraries_since:
            return None
        found = self._finder.to_bring(dependent, library)
        if found is None:
            return None
        self.brought[name] = found.path
        return name, found

    def _check(self, loader: Loader, claim: _Claim) -> None:
        dependent = claim.dependent
        if dependent.name not in loader.files:
            return
        provider = loader.load(dependent.name).providers.get(claim.library)
        provider = provider or loader.file_at(loader.anywhere(claim.library) or "")
        # A recipe may put a library of its choice in the place of a prebuilt file's own.
        if provider is None or (dependent.is_prebuilt and provider not in self.brought):
            return
        origin = self.brought.get(provider) or self._origins[provider]
        if origin == claim.meant.path or is_same_library(loader.elf(provider), claim.meant):
            return
        verb = "looks for" if dependent.is_prebuilt else "was linked with"
        raise self._finder.conflict(
            claim.library,
            f"{dependent.name} {verb} {self._finder.shown(claim.meant.path)}",
            f"{provider} would be {self._finder.shown(origin)}",
        )


def mend_search_paths(
    tree: Path, platform: Platform, brought: Collection[str], patchelf: Path
) -> Loader:
    """Let each file find its libraries within the tree, and return a loader for the result."""
    changed: set[str] = set()
    # A library that is found at last may itself lack a path. Each file is changed once at most.
    while True:
        loader = Loader(FileTree(tree), platform)
        names = _with_wrong_paths(loader, brought) - changed
        if not names:
            return loader
        for name in sorted(names):
            _relink(loader, name, patchelf)
        changed |= names


def _with_wrong_paths(loader: Loader, brought: Collection[str]) -> set[str]:
    """Return the files that look for libraries outside the tree, or would miss one inside it.

    The project's own files must each load alone. A library that was brought in need only load
    behind them.
    """
    names = set()
    for name, file in loader.files.items():
        looks_inside = all(stays_inside(name, entry) for entry in [*file.runpath, *file.rpath])
        if not looks_inside or _needed_by_path(loader, file):
            names.add(name)
    for start in loader.files.keys() - set(brought):
        for need in loader.load(start).needs:
            if not need.provider and loader.anywhere(need.library):
                names.add(need.file)
    return names & loader.files.keys()


def _needed_by_path(loader: Loader, file: Elf) -> dict[str, str]:
    """Return the name for each path that the linker has recorded for lack of a SONAME."""
    names = {}
    for path in file.needed:
        name = posixpath.basename(path)
        is_fixed_path = "/" in path and not is_relative(path)
        if is_fixed_path and (loader.anywhere(name) or loader.platform.has(name)):
            names[path] = name
    return names


def _relink(loader: Loader, name: str, patchelf: Path) -> None:
    file = loader.files[name]
    entries = [entry for entry in file.runpath or file.rpath if stays_inside(name, entry)]
    for needed in file.needed:
        place = loader.anywhere(posixpath.basename(needed))
        if place:
            entries.append(route(name, place))
    edits = []
    for path, library in _needed_by_path(loader, file).items():
        edits.append(["--replace-needed", path, library])
    if entries:
        edits.append(["--set-rpath", ":".join(dict.fromkeys(entries))])
    else:
        edits.append(["--remove-rpath"])
    page_size = str(max(file.alignment, loader.platform.page_size))
    # A copy, because the staged file may be a hard link to one in the build folder or the store.
    with files.replacing(file.path) as copy:
        shutil.copyfile(file.path, copy)
        for edit in edits:
            process.run([patchelf, "--page-size", page_size, *edit, copy])
        shutil.copymode(file.path, copy)
