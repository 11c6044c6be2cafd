"""Works out which file the device's dynamic loader would pick for each needed library."""

import os
import posixpath
import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from buildctl.audit.elf import Elf, VersionNeed
from buildctl.audit.tree import FileTree
from buildctl.core.units import version_key
from buildctl.recipe.platform import Platform

REPLACEABLE = ("libstdc++.so.6", "libgcc_s.so.1")
"""A newer copy of these libraries works on an older system. One of glibc does not."""

_ORIGIN = re.compile(r"\$(ORIGIN|\{ORIGIN\})(?=/|$)")

# The names of these symbol versions do not say which release brought them.
_GLIBC_FEATURES = {"GLIBC_ABI_DT_RELR": "GLIBC_2.36"}
_BIONIC_LEVELS = {
    "N": 24,
    "O": 26,
    "OMR1": 27,
    "P": 28,
    "Q": 29,
    "R": 30,
    "S": 31,
    "T": 33,
    "U": 34,
    "V": 35,
}


@dataclass(frozen=True)
class NeededLibrary:
    """One library that one file needs."""

    file: str
    library: str
    provider: str | None
    """This file of the tree is loaded for it. With none, it is left to the device."""


@dataclass
class LinkMap:
    """What is loaded when a program starts, or when a library is opened with dlopen."""

    start: str
    host: "LinkMap | None" = None
    """This is the program that opens the library, if it is one of the tree's."""
    named_by_host: bool = False
    """The host holds the library's name, so there is little doubt that it opens it."""
    files: list[str] = field(default_factory=list)
    """These files of the tree are loaded in this order. The host's own are not among them."""
    needs: list[NeededLibrary] = field(default_factory=list)
    providers: dict[str, str | None] = field(default_factory=dict)
    """This holds the provider of each library in the process by its name, the host's included."""

    @property
    def all_files(self) -> list[str]:
        """Return every file of the tree that is in the process."""
        if self.host:
            return [*self.host.files, *self.files]
        return self.files


class Loader:
    """A model of the dynamic loader's search, for the files of one tree.

    `library_path` and `preload` are the tree's entries in LD_LIBRARY_PATH and LD_PRELOAD.
    """

    def __init__(
        self,
        tree: FileTree,
        platform: Platform,
        library_path: Sequence[str] = (),
        preload: Sequence[str] = (),
    ) -> None:
        self.tree = tree
        self.platform = platform
        self.files = tree.loadable(platform.arch)
        self._real_folders: dict[str, str | None] = {}
        self._real_files: dict[str, str | None] = {}
        self.library_path = self._existing_folders(library_path)
        self.preloaded = list(filter(None, map(self.file_at, preload)))

    def elf(self, name: str) -> Elf:
        """Return a file that is known to be loadable."""
        file = self.tree.binary(name)
        assert isinstance(file, Elf)
        return file

    def file_at(self, path: str) -> str | None:
        """Return the real name of the file at a path, if the device could load it."""
        if path not in self._real_files:
            self._real_files[path] = None
            name = self.tree.follow(path)
            file = name and self.tree.binary(name)
            if isinstance(file, Elf) and file.is_loadable_on(self.platform.arch):
                self._real_files[path] = name
        return self._real_files[path]

    def anywhere(self, library: str) -> str | None:
        """Return the path of a library of that name, be it on a search path or not."""
        paths = self._paths_by_name.get(library, [])
        for path in sorted(paths, key=lambda path: posixpath.dirname(path) != "lib"):
            if self.file_at(path):
                return path
        return None

    def load(self, start: str, host: LinkMap | None = None) -> LinkMap:
        """Load a file with all that it needs, into a new process or into that of a host.

        Like the real loaders, this goes breadth first and looks for each name only once.
        """
        link_map = LinkMap(start, host)
        queue: deque[tuple[str, list[str]]] = deque()

        def add(name: str, inherited: list[str]) -> None:
            if name in link_map.all_files:
                return
            link_map.files.append(name)
            queue.append((name, inherited))
            soname = self.elf(name).soname
            if soname:
                link_map.providers.setdefault(soname, name)

        if host:
            link_map.providers.update(host.providers)
            add(start, self._rpath(host.start, []))
        else:
            add(start, [])
        if self.elf(start).kind == "program" and self.elf(start).interpreter:
            for name in self.preloaded:
                add(name, self._rpath(start, []))

        while queue:
            name, inherited = queue.popleft()
            rpath = self._rpath(name, inherited)
            search_path = self._search_path(name, rpath, start)
            for library in self.elf(name).needed:
                if library not in link_map.providers:
                    link_map.providers[library] = self._search(name, library, search_path)
                provider = link_map.providers[library]
                link_map.needs.append(NeededLibrary(name, library, provider))
                if provider:
                    add(provider, rpath)
        return link_map

    @cached_property
    def _paths_by_name(self) -> dict[str, list[str]]:
        paths: dict[str, list[str]] = {}
        for path in self.tree.names:
            paths.setdefault(posixpath.basename(path), []).append(path)
        return paths

    def _rpath(self, name: str, inherited: list[str]) -> list[str]:
        """Return the folders that a file hands down to the libraries that it loads.

        glibc hands down an RPATH, but not a RUNPATH. Android ignores RPATH altogether.
        """
        file = self.elf(name)
        if file.runpath or self.platform.os == "android":
            return inherited
        return self._existing_folders([*_expand_origin(name, file.rpath), *inherited])

    def _search_path(self, name: str, rpath: list[str], start: str) -> list[str]:
        file = self.elf(name)
        folders = []
        if not file.runpath:
            folders += rpath
        folders += self.library_path
        # An app keeps all its libraries in one folder, which is always searched.
        if self.platform.os == "android" and self.elf(start).kind == "library":
            folders.append(posixpath.dirname(start))
        folders += _expand_origin(name, file.runpath)
        return self._existing_folders(folders)

    def _existing_folders(self, folders: Sequence[str]) -> list[str]:
        """Return the real names of those folders that exist, each only once."""
        existing = []
        for folder in folders:
            if folder not in self._real_folders:
                self._real_folders[folder] = self.tree.follow(folder, os.path.isdir)
            real = self._real_folders[folder]
            if real:
                existing.append(real)
        return list(dict.fromkeys(existing))

    def _search(self, name: str, library: str, search_path: list[str]) -> str | None:
        if "/" in library:
            paths = _expand_origin(name, [library])
        else:
            paths = [posixpath.join(folder, library) for folder in search_path]
        for path in paths:
            found = self.file_at(path)
            if found:
                return found
        return None


def is_relative(entry: str) -> bool:
    """Tell whether an entry of a search path moves with its file."""
    return bool(_ORIGIN.match(entry))


def stays_inside(name: str, entry: str) -> bool:
    """Tell whether an entry of a file's search path is in the tree, wherever the tree is put."""
    if not is_relative(entry):
        return False
    [folder] = _expand_origin(name, [entry])
    return posixpath.normpath(folder).partition("/")[0] != ".."


def route(name: str, library: str) -> str:
    """Return the entry of a search path that leads from one file to the folder of another."""
    steps = posixpath.relpath(posixpath.dirname(f"/{library}"), posixpath.dirname(f"/{name}"))
    if steps == ".":
        return "$ORIGIN"
    return f"$ORIGIN/{steps}"


def too_new(file: Elf, library: str, platform: Platform) -> list[VersionNeed]:
    """Return the versions that a file needs and the device's library lacks, the newest first."""
    late = []
    for need in file.needed_versions:
        if need.library == library and is_too_new(need.version, platform):
            late.append(need)
    return sorted(late, key=lambda need: _release(need.version), reverse=True)


def is_too_new(version: str, platform: Platform) -> bool:
    """Tell whether a symbol version, such as GLIBC_2.34, is later than the platform's."""
    prefix = version.partition("_")[0]
    if prefix == "LIBC" and platform.os == "android":
        ceiling = str(platform.api)
    else:
        ceiling = platform.ceilings.get(prefix, "")
    return bool(ceiling) and _release(version) > _padded(ceiling)


def _release(version: str) -> tuple[int, ...]:
    """Return the release that brought a symbol version, or nothing for one like GLIBC_PRIVATE."""
    prefix, _, number = _GLIBC_FEATURES.get(version, version).partition("_")
    if prefix == "LIBC":
        number = str(_BIONIC_LEVELS.get(number, 0))
    if not number[:1].isdigit():
        return ()
    return _padded(number)


def _padded(number: str) -> tuple[int, ...]:
    """Return a version's numbers so that 7.0 equals 7.0.0."""
    return (*version_key(number), 0, 0, 0)[:4]


def _expand_origin(name: str, entries: Sequence[str]) -> list[str]:
    """Turn the entries that begin with $ORIGIN into paths in the tree, and drop the others."""
    origin = posixpath.dirname(name) or "."
    paths = []
    for entry in entries:
        match = _ORIGIN.match(entry)
        if match:
            paths.append(origin + entry[match.end() :])
    return paths
