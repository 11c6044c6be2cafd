"""This module works out all that an object depends on, and checks later that it is unchanged.

That is the content of each file that the compiler read, and also the absence of any other file
that it would have found first.
"""

import hashlib
import os
import re
import stat
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from buildctl.builders.object_cache.command import CompileCommand
from buildctl.builders.object_cache.probes import Probes

_WORD_OF_RULE = re.compile(r"(?:\\[ #]|\S)+")
_PRECOMPILED = (".gch", ".pch")
_MOST_LEVELS = 40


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


class FileSystem:
    """This answers questions about the build's files, and reads each version of a file once."""

    def __init__(self, pinned: Iterable[str], scratch: str) -> None:
        self.now = 0
        """This is a time that the file system's clock has reached.

        Within one tick of that clock a file can change and keep its stamp. So a stamp stands for
        what was read only if it is from an earlier tick.
        """
        self._scratch = scratch
        self._pinned = tuple(f"{folder}/" for folder in pinned)
        self._digests: dict[tuple[int, ...], str] = {}
        self._listings: dict[tuple[int, ...], frozenset[str]] = {}
        self._probes = Probes()

    def is_pinned(self, path: str) -> bool:
        """Tell whether a path lies in the toolchain or an SDK, which are in the key as a whole."""
        if not f"{path}/".startswith(self._pinned):
            return False
        return "/.." not in path or f"{os.path.normpath(path)}/".startswith(self._pinned)

    def digest(self, path: str) -> str:
        """Return the sha256 of a file as it is now."""
        now = self.now
        status = os.stat(path)
        if _stamp(status) in self._digests:
            return self._digests[_stamp(status)]
        if not stat.S_ISREG(status.st_mode):
            raise OSError(f"{path} is no ordinary file")
        digest = hashlib.sha256(read_file(path)).hexdigest()
        if status.st_ctime_ns < now:
            self._digests[_stamp(status)] = digest
        return digest

    def remember(self, path: str, digest: str) -> None:
        """Let a digest stand for a file that has just been written, until the file changes."""
        self._digests[_stamp(os.stat(path))] = digest

    def are_unchanged(self, dependencies: Dependencies) -> bool:
        """Tell whether the compiler would now read the same files with the same content."""
        try:
            if any(self.digest(path) != digest for path, digest in dependencies.files.items()):
                return False
        except OSError:
            return False
        return self._listing(dependencies) == set(dependencies.listing)

    def describe(self, command: CompileCommand, read: list[str]) -> Dependencies | None:
        """Return the dependencies of an object for which the compiler has just read these files.

        They cannot be known if macros make the names that `__has_include` asks for.
        """
        own = {path: self.digest(path) for path in read if not self.is_pinned(path)}
        probed = self._probed(command, read, own)
        if probed is None:
            return None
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
            files=own,
            folders=sorted(set(map(os.path.realpath, folders))),
            subfolder_names=sorted({part for name in names for part in name.split("/")[:-1]}),
            file_names=sorted({name.rpartition("/")[2] for name in names}),
            listing=[],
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
                names = self._names_in(folder)
                found.update(f"{folder}/{name}" for name in names & file_names)
                inner.update(f"{folder}/{name}" for name in names & subfolder_names)
            folders = {folder for folder in inner - visited if not self.is_pinned(folder)}
            if not folders:
                break
        return set(filter(os.path.isfile, found))

    def _names_in(self, folder: str) -> frozenset[str]:
        now = self.now
        try:
            status = os.stat(folder)
            if _stamp(status) in self._listings:
                return self._listings[_stamp(status)]
            names = frozenset(os.listdir(folder))
        except (FileNotFoundError, NotADirectoryError):
            return frozenset()
        if status.st_ctime_ns < now:
            self._listings[_stamp(status)] = names
        return names

    def _probed(
        self, command: CompileCommand, read: list[str], own: dict[str, str]
    ) -> set[str] | None:
        """Return the names that `__has_include` may have asked for, or None if macros make any."""
        flags = os.fsencode(" ".join(command.words))
        texts: dict[str, Callable[[], bytes]] = {os.fsdecode(flags): lambda: flags}
        for path in read:
            texts[own.get(path, path)] = partial(read_file, path)
        names, has_macro_probes = self._probes.asked_by(texts)
        if has_macro_probes or b"__has_" in flags:
            return None
        return names


def read_rule(path: str) -> list[str]:
    """Return the prerequisites of the first rule in a dependency file."""
    rule = os.fsdecode(read_file(path)).replace("\\\n", " ").partition("\n")[0]
    prerequisites = f"{rule} ".partition(": ")[2]
    if "\\" not in prerequisites and "$" not in prerequisites:
        return prerequisites.split()
    words = _WORD_OF_RULE.findall(prerequisites)
    return [word.replace("\\ ", " ").replace("\\#", "#").replace("$$", "$") for word in words]


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def read_file(path: str) -> bytes:
    """Return a file's content."""
    with open(path, "rb", buffering=0) as file:
        return file.readall()
