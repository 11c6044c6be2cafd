"""This module finds and outlines the files of a build, as they stand once it is configured."""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec

from buildctl.builders.batching import outline
from buildctl.builders.batching.outline import FileOutline
from buildctl.core import digests, files
from buildctl.isolation.world import World

_KEPT = msgspec.msgpack.Decoder(dict[str, msgspec.Raw])
_OUTLINE = msgspec.msgpack.Decoder(FileOutline)
_CHECKSUM_LENGTH = 64
_DEFINED = re.compile(r"#[ \t]*define[ \t]+(\w+)")
_INCLUDED = re.compile(r'#[ \t]*include\w*[ \t]*[<"]([^>"\n]+)')


class Survey:
    """This knows the files of a configured build, under the paths that the build sees.

    Outlining is slow, so the last build's outlines are kept in one file, by content digest.
    """

    def __init__(
        self,
        world: World,
        kept_file: Path,
        system_folders: Collection[Path],
        generated_names: Collection[str],
    ) -> None:
        self.generated_names = generated_names
        """The build has yet to write files with these names, so their content is unknown."""
        self._world = world
        self._root = f"{world.root}/"
        self._inputs = f"{world.input('')}/"
        self.paths = {self._root + name for name in files.names(world.folder)}
        self._outlines: dict[str, FileOutline] = {}
        self._kept_file = kept_file
        self._kept = _read_kept(kept_file)
        self._used: dict[str, msgspec.Raw] = {}
        self._has_new_outlines = False
        self._system_folders = list(filter(None, map(self._resolve, map(str, system_folders))))
        self._system_macros = cache(self._find_system_macros)
        self.extra_macros = cache(self._extra_macros)
        self._system_header = cache(self._scan_system_header)

    def has(self, path: str) -> bool:
        """Tell whether the build has a file at the path."""
        if self._is_own(path):
            return path in self.paths
        real = self._resolve(path)
        return real is not None and real.is_file()

    def read(self, path: str) -> bytes:
        """Return a file's content, or nothing if it cannot be read."""
        real = f"{self._world.folder}/{path.removeprefix(self._root)}"
        if not self._is_own(path) or os.path.islink(real):  # noqa: PTH114
            real = str(self._resolve(path) or "")
        with suppress(OSError), open(real, "rb", buffering=0) as file:  # noqa: PTH123
            return file.read()
        return b""

    def __getitem__(self, path: str) -> FileOutline:
        if path not in self._outlines:
            content = self.read(path)
            digest = digests.of_bytes(content)
            if digest not in self._kept:
                self._kept[digest] = msgspec.Raw(msgspec.msgpack.encode(outline.of(content)))
                self._has_new_outlines = True
            self._used[digest] = self._kept[digest]
            self._outlines[path] = _OUTLINE.decode(self._used[digest])
        return self._outlines[path]

    def keep(self) -> None:
        """Keep the outlines for the next build, which only loses time if that fails."""
        if self._has_new_outlines:
            content = msgspec.msgpack.encode(self._used)
            with suppress(OSError):
                files.write(self._kept_file, _checksum(content) + content)

    def _extra_macros(self, headers: frozenset[str], other_headers: frozenset[str]) -> set[str]:
        """Return the macros that the first set of system headers may define, but not the second.

        In a batch, these would leak from one source into the next.
        """
        return self._system_macros(headers) - self._system_macros(other_headers)

    def _find_system_macros(self, names: frozenset[str]) -> set[str]:
        macros: set[str] = set()
        reached: set[str] = set()
        pending = set(names)
        while pending:
            name = pending.pop()
            reached.add(name)
            defined, included = self._system_header(name)
            macros |= defined
            pending |= included - reached
        return macros

    def _scan_system_header(self, name: str) -> tuple[set[str], set[str]]:
        """Return what the headers of this name define, and what they include."""
        text = ""
        for folder in self._system_folders:
            with suppress(OSError):
                text += (folder / name).read_text(encoding="latin-1")
        return set(_DEFINED.findall(text)), set(_INCLUDED.findall(text))

    def _resolve(self, path: str) -> Path | None:
        """Find a path on this machine, unless it is one that the sandbox would hide."""
        return self._world.follow(self._world.real(path))

    def _is_own(self, path: str) -> bool:
        return path.startswith(self._root) and not path.startswith(self._inputs)


def _read_kept(file: Path) -> dict[str, msgspec.Raw]:
    with suppress(OSError):
        stored = file.read_bytes()
        content = stored[_CHECKSUM_LENGTH:]
        if stored.startswith(_checksum(content)):
            return _KEPT.decode(content)
    return {}


def _checksum(content: bytes) -> bytes:
    """Return a digest that also changes with the code that makes outlines."""
    return digests.of_data([digests.of_file(outline.__file__), digests.of_bytes(content)]).encode()
