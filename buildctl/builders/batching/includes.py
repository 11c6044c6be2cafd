"""The headers that each source of a build reads, as the files stood when it was configured."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from buildctl.builders.batching import outline
from buildctl.builders.batching.outline import Outline
from buildctl.core import files
from buildctl.isolation.world import World

_SEARCHED = re.compile(r'(?:^| )-(?:I|isystem |iquote ?)(?:"([^"]+)"|(\S+))')


class Survey:
    """This knows the files of a configured build, under the paths that the build sees."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._inputs = f"{world.input('')}/"
        self._root = f"{world.root}/"
        self._outlines: dict[str, Outline] = {}
        self.present = {self._root + name for name in files.names(world.folder)}

    def has(self, path: str) -> bool:
        """Tell whether there is a file at the path."""
        if path.startswith(self._root) and not path.startswith(self._inputs):
            return path in self.present
        return self._world.real(path).is_file()

    def read(self, path: str) -> bytes:
        """Return a file's content, or nothing if it cannot be read."""
        with suppress(OSError):
            return self._world.real(path).read_bytes()
        return b""

    def __getitem__(self, path: str) -> Outline:
        if path not in self._outlines:
            self._outlines[path] = outline.of(self.read(path))
        return self._outlines[path]


@dataclass(frozen=True, eq=False)
class Header:
    spelling: str
    """How to include it from anywhere."""
    path: str
    """Empty for one that only the compiler finds: the system's."""


class SearchPath:
    def __init__(self, found: Survey, build: Path, flags: str) -> None:
        self.survey = found
        self._folders = [
            str(build / (quoted or plain)) for quoted, plain in _SEARCHED.findall(flags)
        ]
        self._headers: dict[str, Header] = {}
        self._included: dict[tuple[str, bool], list[Header]] = {}
        self._searched: dict[str, str] = {}

    def reached(self, path: str, *, surely: bool = False) -> list[Header]:
        """In the order of their reading. With `surely`, only those that are read first and under no #if."""
        found: dict[Header, None] = {}
        pending = self._direct(path, surely)[::-1]
        while pending:
            if (header := pending.pop()) not in found:
                found[header] = None
                pending += self._direct(header.path, surely)[::-1] if header.path else []
        return list(found)

    def _direct(self, path: str, surely: bool) -> list[Header]:
        if (path, surely) not in self._included:
            names = self.survey[path].leading if surely else self.survey[path].includes
            self._included[path, surely] = [self._find(name, path) for name in names]
        return self._included[path, surely]

    def _find(self, included: str, by: str) -> Header:
        name = included[1:-1]
        if included[0] == '"' and self.survey.has(beside := _join(by.rpartition("/")[0], name)):
            return self._headers.setdefault(beside, Header(f'"{beside}"', beside))
        if name not in self._searched:
            self._searched[name] = next(
                filter(self.survey.has, (_join(each, name) for each in self._folders)), ""
            )
        path = self._searched[name]
        return self._headers.setdefault(path or name, Header(included, path))


def _join(folder: str, name: str) -> str:
    return os.path.normpath(os.path.join(folder, name))  # noqa: PTH118


@dataclass(eq=False)
class Source:
    path: str
    search: SearchPath

    @property
    def outline(self) -> Outline:
        return self.search.survey[self.path]

    @cached_property
    def files(self) -> frozenset[str]:
        """Itself, and every header that it may read but the system's."""
        return frozenset(
            [self.path, *(header.path for header in self.search.reached(self.path) if header.path)]
        )

    @property
    def is_ordinary(self) -> bool:
        """Its headers mean the same whatever is read before it."""
        return not (self.outline.prepares_headers or self.outline.changes_compiler)
