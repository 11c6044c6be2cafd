"""Which file the device's dynamic loader would pick for each library that is needed."""

import os
import posixpath
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from buildctl.audit.elf import Elf, Need
from buildctl.audit.tree import Tree
from buildctl.core.units import version_key
from buildctl.recipe.platform import Platform

_ORIGIN = re.compile(r"\$(ORIGIN|\{ORIGIN\})(?=/|$)")
# Symbol versions whose names do not say which release brought them.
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
class Link:
    """One library that one file needs."""

    file: str
    library: str
    provider: str | None
    """The file in the tree that is loaded for it. With none, it is left to the device."""


class Loader:
    def __init__(self, tree: Tree, platform: Platform, library_path: Sequence[str] = ()) -> None:
        self.tree, self.platform, self.library_path = tree, platform, library_path
        self.files = tree.loadable(platform.arch)
        self._folders: dict[str, str | None] = {}
        self._found: dict[str, str | None] = {}

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.tree.names:
            names.setdefault(posixpath.basename(name), []).append(name)
        return names

    def anywhere(self, library: str) -> str | None:
        """A path in the tree with that name that could be loaded, be it on a search path or not."""
        paths = sorted(
            self._by_name.get(library, []), key=lambda path: posixpath.dirname(path) != "lib"
        )
        return next((path for path in paths if self._at(path)), None)

    def elf(self, name: str) -> Elf:
        file = self.tree.binary(name)
        assert isinstance(file, Elf)
        return file

    def load(self, start: str) -> Iterator[Link]:
        """Breadth first, like the real loaders: a name that is loaded already is not looked for again."""
        first = self.elf(start)
        android = self.platform.os == "android"
        # An app keeps all its libraries in one folder, which is always searched.
        common = [
            *self.library_path,
            *([posixpath.dirname(start)] if android and first.kind == "library" else []),
        ]
        loaded: dict[str, str | None] = {first.soname: start} if first.soname else {}
        queue: deque[tuple[str, list[str]]] = deque([(start, [])])
        seen = {start}
        while queue:
            name, inherited = queue.popleft()
            file = self.elf(name)
            # glibc hands an RPATH down to what a file loads, but not a RUNPATH. Android ignores RPATH.
            if not (android or file.runpath):
                inherited = self._real([*folders(name, file.rpath), *inherited])
            search = self._real(
                [*([] if file.runpath else inherited), *common, *folders(name, file.runpath)]
            )
            for library in file.needed:
                if library not in loaded:
                    loaded[library] = self._search(name, library, search)
                provider = loaded[library]
                yield Link(name, library, provider)
                if provider and provider not in seen:
                    seen.add(provider)
                    loaded.setdefault(self.elf(provider).soname, provider)
                    queue.append((provider, inherited))

    def load_all(self) -> dict[str, list[Link]]:
        """What is loaded with each program, and with each library that nothing else loads."""
        needed = {library for file in self.files.values() for library in file.needed}
        loads: dict[str, list[Link]] = {}
        reached: set[str | None] = set()
        for name, file in sorted(self.files.items(), key=lambda item: _known_as(*item) in needed):
            if file.kind == "program" or name not in reached:
                loads[name] = list(self.load(name))
                reached.update(link.provider for link in loads[name])
        return loads

    def _real(self, search: list[str]) -> list[str]:
        """Only the folders that exist, each once."""
        for folder in set(search) - self._folders.keys():
            self._folders[folder] = self.tree.follow(folder, os.path.isdir)
        return list(dict.fromkeys(filter(None, map(self._folders.get, search))))

    def _search(self, name: str, library: str, search: list[str]) -> str | None:
        paths = (
            folders(name, [library])
            if "/" in library
            else [posixpath.join(folder, library) for folder in search]
        )
        return next(filter(None, map(self._at, paths)), None)

    def _at(self, path: str) -> str | None:
        if path not in self._found:
            name = self.tree.follow(path)
            file = self.tree.binary(name) if name else None
            fits = (
                isinstance(file, Elf)
                and file.machine == self.platform.arch
                and file.kind != "other"
            )
            self._found[path] = name if fits else None
        return self._found[path]


def is_relative(entry: str) -> bool:
    """Whether an entry of a search path moves with its file."""
    return bool(_ORIGIN.match(entry))


def stays_inside(name: str, entry: str) -> bool:
    """Whether an entry of a file's search path is a folder of the tree, wherever the tree is put."""
    return any(
        posixpath.normpath(folder).partition("/")[0] != ".." for folder in folders(name, [entry])
    )


def folders(name: str, entries: Sequence[str]) -> list[str]:
    origin = posixpath.dirname(name) or "."
    return [origin + entry[match.end() :] for entry in entries if (match := _ORIGIN.match(entry))]


def route(name: str, library: str) -> str:
    """The entry of a search path that leads from one file of a tree to the folder of another."""
    steps = posixpath.relpath(posixpath.dirname(f"/{library}"), posixpath.dirname(f"/{name}"))
    return "$ORIGIN" if steps == "." else f"$ORIGIN/{steps}"


def too_new(file: Elf, library: str, platform: Platform) -> list[Need]:
    """The versions that a file needs of a library and that the device's copy lacks, the newest first."""
    late = {}
    for need in file.needs:
        if need.library != library:
            continue
        prefix, _, number = _GLIBC_FEATURES.get(need.version, need.version).partition("_")
        if prefix == "LIBC" and platform.os == "android":
            release, ceiling = str(_BIONIC_LEVELS.get(number, 0)), str(platform.api)
        else:
            release, ceiling = number, platform.ceilings.get(prefix, "")
        if ceiling and release[:1].isdigit() and _padded(release) > _padded(ceiling):
            late[need] = _padded(release)
    return sorted(late, key=late.__getitem__, reverse=True)


def _padded(version: str) -> tuple[int, ...]:
    return (*version_key(version), 0, 0, 0)[:4]


def _known_as(name: str, file: Elf) -> str:
    return file.soname or posixpath.basename(name)
