"""This module works out all that an object depends on, and checks later that it is unchanged.

That is the content of each file that the compiler read, and also the absence of any other file
that it would have found first.
"""

import hashlib
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from buildctl.builders.object_cache.command import CompileCommand

_WORD_OF_RULE = re.compile(r"(?:\\[ #]|\S)+")
_PROBE = re.compile(rb"__has_(?:include|include_next|embed)\b[\s\\]*\([\s\\]*(?:[<\"]([^>\"\n]+))?")
_STAND_IN_FOR_PROBE = re.compile(rb"#\s*define\s+__has_\w+")
_ALIAS_OF_PROBE = re.compile(rb"#\s*define\s+\w+\s+__has_(?:include|embed)\w*+(?![\s\\]*\()")
_HEADER_NAME = re.compile(rb"[<\"]([\w./+-]+)[>\"]|([\w./+-]+\.[hi]\w*)")
_PRECOMPILED = (".gch", ".pch")
_MOST_LEVELS = 40
_TOO_LARGE_FOR_A_TICK = 1 << 24


class Dependencies(NamedTuple):
    """An object is good for as long as the files and the listing are as they stand here."""

    files: dict[str, str]
    """Each file that was read, and is not part of the toolchain, stands here with its digest."""
    folders: list[str]
    """The compiler may have looked for a header in these."""
    subfolder_names: list[str]
    file_names: list[str]
    """The names that it looked for end in these, after any of the `subfolder_names`."""
    listing: list[str]
    """These are the files that such names lead to from the folders."""
    source_names: str
    """Where macros make the names that are looked for, this is the digest of all sources' names."""


class FileSystem:
    """This answers questions about the build's files, and reads each version of a file once."""

    def __init__(self, pinned: Iterable[str], source_folders: Iterable[str], scratch: str) -> None:
        self._scratch = scratch
        self._pinned = tuple(f"{folder}/" for folder in pinned)
        self._source_folders = list(source_folders)
        self._digests: dict[tuple[int, ...], str] = {}
        self._probes: dict[str, tuple[frozenset[str], bool]] = {}

    def is_pinned(self, path: str) -> bool:
        """Tell whether a path lies in the toolchain or an SDK, which are in the key as a whole."""
        if not f"{path}/".startswith(self._pinned):
            return False
        return "/.." not in path or f"{os.path.normpath(path)}/".startswith(self._pinned)

    def digest(self, path: str) -> str:
        """Return the sha256 of a file as it is now."""
        status = os.stat(path)
        # Within one tick of the clock a file can change and keep its stamp. That cannot happen
        # to a source, whose time of modification was set back, nor to one too large to write.
        is_settled = (
            status.st_mtime_ns < status.st_ctime_ns or status.st_size > _TOO_LARGE_FOR_A_TICK
        )
        if not is_settled or _stamp(status) not in self._digests:
            self._digests[_stamp(status)] = hashlib.sha256(read_file(path)).hexdigest()
        return self._digests[_stamp(status)]

    def remember(self, path: str, digest: str) -> None:
        """Take note of the digest of a file that has just been written."""
        self._digests[_stamp(os.stat(path))] = digest

    def are_unchanged(self, dependencies: Dependencies) -> bool:
        """Tell whether the compiler would now read the same files with the same content."""
        try:
            if any(self.digest(path) != digest for path, digest in dependencies.files.items()):
                return False
        except OSError:
            return False
        if dependencies.source_names and dependencies.source_names != self._source_names:
            return False
        return self._listing(dependencies) == set(dependencies.listing)

    def describe(self, command: CompileCommand, read: list[str]) -> Dependencies:
        """Return the dependencies of an object for which the compiler has just read these files."""
        own = [path for path in read if not self.is_pinned(path)]
        probed, has_macro_probes = self._probed(command, read)
        precompiled = list(command.precompiled_headers)
        for name in command.forced_includes:
            precompiled += [name + suffix for suffix in _PRECOMPILED]
        precompiled = [name for name in precompiled if command.absolute(name) != command.output]
        names = {*read, *probed, *command.forced_includes, *precompiled}
        folders = {command.cwd, *command.search_folders, *map(os.path.dirname, own)}
        folders.update(os.path.dirname(command.absolute(name)) for name in precompiled)
        folders = {folder for folder in folders if not self.is_pinned(folder)}
        # A name that begins with ../ is looked for above each of the folders.
        for _ in range(max((name.count("../") for name in [*own, *probed]), default=0)):
            folders |= {f"{folder}/.." for folder in folders}
        dependencies = Dependencies(
            files={path: self.digest(path) for path in own},
            folders=sorted(set(map(os.path.realpath, folders))),
            subfolder_names=sorted({part for name in names for part in name.split("/")[:-1]}),
            file_names=sorted(set(map(os.path.basename, names))),
            listing=[],
            source_names=self._source_names if has_macro_probes else "",
        )
        listing = self._listing(dependencies)
        # The compiler does not say that it has read a precompiled header.
        found = [path for path in listing if path.endswith(_PRECOMPILED)]
        for path in [*command.precompiled_headers, *found]:
            dependencies.files[path] = self.digest(path)
        return dependencies._replace(listing=sorted(listing))

    def empty_file(self, suffix: str) -> str:
        """Return an empty file whose name ends in the suffix."""
        path = f"{self._scratch}/empty{suffix}"
        with open(path, "ab"):
            return path

    def _listing(self, dependencies: Dependencies) -> set[str]:
        file_names = set(dependencies.file_names)
        subfolder_names = set(dependencies.subfolder_names)
        found: set[str] = set()
        folders = set(dependencies.folders)
        visited: set[str] = set()
        for _ in range(_MOST_LEVELS):
            visited |= folders
            inner: set[str] = set()
            for folder in folders:
                names: set[str] = set()
                with suppress(FileNotFoundError, NotADirectoryError):
                    names = set(os.listdir(folder))
                found.update(f"{folder}/{name}" for name in names & file_names)
                inner.update(f"{folder}/{name}" for name in names & subfolder_names)
            folders = {folder for folder in inner - visited if not self.is_pinned(folder)}
            if not folders:
                break
        return set(filter(os.path.isfile, found))

    def _probed(self, command: CompileCommand, read: list[str]) -> tuple[set[str], bool]:
        """Return the names that `__has_include` may have asked for, and whether macros made any."""
        flags = os.fsencode(" ".join(command.words))
        names, has_macro_probes = set[str](), b"__has_" in flags
        for path in read:
            version = path if self.is_pinned(path) else self.digest(path)
            if version not in self._probes:
                self._probes[version] = _probes_in(read_file(path))
            literal_names, is_by_macro = self._probes[version]
            names |= literal_names
            has_macro_probes = has_macro_probes or is_by_macro
        if has_macro_probes:
            texts = [flags, *(read_file(path) for path in read if not self.is_pinned(path))]
            for quoted, bare in _HEADER_NAME.findall(b"\n".join(texts)):
                names.add(os.fsdecode(quoted or bare))
        return names, has_macro_probes

    @cached_property
    def _source_names(self) -> str:
        paths = []
        for top in self._source_folders:
            for folder, _, names in os.walk(top):
                paths += [f"{folder}/{name}" for name in names]
        return hashlib.sha256(os.fsencode("\0".join(sorted(paths)))).hexdigest()


def read_rule(path: str) -> list[str]:
    """Return the prerequisites of the first rule in a dependency file."""
    rule = os.fsdecode(read_file(path)).replace("\\\n", " ").partition("\n")[0]
    prerequisites = f"{rule} ".partition(": ")[2]
    words = _WORD_OF_RULE.findall(prerequisites)
    return [word.replace("\\ ", " ").replace("\\#", "#").replace("$$", "$") for word in words]


def _probes_in(text: bytes) -> tuple[frozenset[str], bool]:
    if b"__has_" not in text:
        return frozenset(), False
    names = _PROBE.findall(_STAND_IN_FOR_PROBE.sub(b"", text))
    is_by_macro = b"" in names or _ALIAS_OF_PROBE.search(text) is not None
    return frozenset(os.fsdecode(name) for name in names if name), is_by_macro


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def read_file(path: str) -> bytes:
    """Return a file's content."""
    with open(path, "rb", buffering=0) as file:
        return file.readall()
