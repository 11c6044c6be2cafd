"""The headers that each source of a build reads, as the files stood when it was configured."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec

from buildctl.builders import outline
from buildctl.builders.outline import Outline
from buildctl.core import files

_SEARCHED = re.compile(r'(?:^| )-(?:I|isystem |iquote ?)(?:"([^"]+)"|(\S+))')


class Survey(msgspec.Struct):
    """Kept with the build folder, so that what a build generates later never changes how the next one is planned."""

    root: str
    present: set[str]
    outlines: dict[str, Outline] = {}

    def has(self, path: str) -> bool:
        return path in self.present if path.startswith(self.root) else os.path.isfile(path)  # noqa: PTH113

    def __getitem__(self, path: str) -> Outline:
        if path not in self.outlines:
            self.outlines[path] = outline.of(read_unnoticed(path))
        return self.outlines[path]


def survey(root: Path, kept: Path) -> Survey:
    with suppress(FileNotFoundError):
        return msgspec.msgpack.decode(kept.read_bytes(), type=Survey)
    return Survey(
        f"{root}/", {f"{folder}/{name}" for folder, _, names in os.walk(root) for name in names}
    )


def keep(found: Survey, kept: Path) -> None:
    # A work folder with a name in it that is not UTF-8 is not kept either.
    with suppress(UnicodeEncodeError):
        files.write(kept, msgspec.msgpack.encode(found))


def read_unnoticed(path: str) -> bytes:
    """Access times tell what the build itself has read, so this leaves them alone."""
    with suppress(OSError), open(os.open(path, os.O_RDONLY | os.O_NOATIME), "rb") as file:  # noqa: PTH123
        return file.read()
    with suppress(OSError):
        return Path(path).read_bytes()
    return b""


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
