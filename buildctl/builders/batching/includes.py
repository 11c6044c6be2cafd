"""This module works out which headers a source reads, and whether their order matters."""

import os
import re
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from buildctl.builders.batching.outline import FileOutline
from buildctl.builders.batching.survey import Survey

_SEARCH_FLAG = re.compile(r'(?:^| )-(I|isystem|iquote|idirafter) ?(?:"([^"]+)"|(\S+))')
_SEARCH_ORDER = ("iquote", "I", "isystem", "idirafter")


@dataclass(frozen=True, eq=False)
class Header:
    """This is a file that is included."""

    spelling: str
    """This is how to include it from anywhere."""
    path: str
    """This is empty for a header that only the compiler finds, such as the system's."""


class HeaderPart(NamedTuple):
    """This is a header's own text, or only the macros that it sets before its includes."""

    path: str
    is_early: bool


class Reading:
    """This is all that a list of includes makes the compiler read."""

    def __init__(self, search: "SearchPath", includes: tuple[Header, ...]) -> None:
        self._search = search
        self._seen: set[Header] = set()
        self.order: list[HeaderPart] = []
        self.paths: set[str] = set()
        self.system_headers: set[str] = set()
        for header in includes:
            self._read(header)

    def _read(self, header: Header) -> None:
        if header in self._seen:
            return
        self._seen.add(header)
        if not header.path:
            self.system_headers.add(header.spelling[1:-1])
        elif header.path not in self.paths:
            self.paths.add(header.path)
            if self._search.survey[header.path].early_macros:
                self.order.append(HeaderPart(header.path, is_early=True))
            for included in self._search.includes(header.path):
                self._read(included)
            self.order.append(HeaderPart(header.path, is_early=False))


class SearchPath:
    """This finds headers as a compiler with certain flags does."""

    def __init__(self, survey: Survey, build: Path, flags: str) -> None:
        self.survey = survey
        self._folders: dict[str, list[str]] = {'"': [], "<": []}
        given = _SEARCH_FLAG.findall(flags)
        for flag, quoted, plain in sorted(given, key=lambda each: _SEARCH_ORDER.index(each[0])):
            folder = str(build / (quoted or plain))
            self._folders['"'].append(folder)
            if flag != "iquote":
                self._folders["<"].append(folder)
        self._headers: dict[str, Header] = {}
        self._find = cache(self._find_from)
        self._search = cache(self._search_folders)
        self._interact = cache(self._do_interact)
        self.includes = cache(self._includes)
        self.reading = cache(lambda includes: Reading(self, includes))

    def is_order_harmless(self, own: list[HeaderPart], imposed: list[HeaderPart]) -> bool:
        """Tell whether a source's headers mean the same if the imposed ones are read first."""
        ranks = {part: rank for rank, part in enumerate(imposed)}
        last = len(imposed)
        highest = -1
        for place, part in enumerate(own):
            rank = ranks.get(part, last)
            if rank < highest:
                overtaken = [each for each in own[:place] if ranks.get(each, last) > rank]
                if any(self._interact(each, part) for each in overtaken):
                    return False
            else:
                highest = rank
        return True

    def _do_interact(self, first: HeaderPart, second: HeaderPart) -> bool:
        return self._affects(first, second) or self._affects(second, first)

    def _affects(self, setter: HeaderPart, reader: HeaderPart) -> bool:
        outline = self.survey[setter.path]
        if outline.changes_compiler:
            return True
        macros = outline.early_macros if setter.is_early else outline.macros
        if reader.is_early:
            return not macros.isdisjoint(self.survey[reader.path].early_macros)
        return not macros.isdisjoint(self.survey[reader.path].words)

    def _includes(self, path: str) -> tuple[Header, ...]:
        folder = path.rpartition("/")[0]
        return tuple(self._find(name, folder) for name in self.survey[path].includes)

    def _find_from(self, included: str, folder: str) -> Header:
        if included.startswith('"'):
            beside = _join(folder, included[1:-1])
            if self.survey.files.has(beside):
                return self._headers.setdefault(beside, Header(f'"{beside}"', beside))
        return self._search(included)

    def _search_folders(self, included: str) -> Header:
        name = included[1:-1]
        candidates = (_join(folder, name) for folder in self._folders[included[0]])
        path = next(filter(self.survey.files.has, candidates), "")
        return self._headers.setdefault(path or name, Header(included, path))


@dataclass(eq=False)
class CompiledSource:
    """This is a source file, with the search path of the command that compiles it."""

    path: str
    search: SearchPath

    @cached_property
    def outline(self) -> FileOutline:
        """Return the outline of the source's own text."""
        return self.search.survey[self.path]

    @cached_property
    def reading(self) -> Reading:
        """Return the headers that the source may read."""
        return self.search.reading(self.search.includes(self.path))

    @property
    def is_ordinary(self) -> bool:
        """Tell whether the source does nothing of its own to change what its headers mean."""
        outline = self.outline
        return not (
            outline.early_macros or outline.has_computed_include or outline.changes_compiler
        )


def _join(folder: str, name: str) -> str:
    return os.path.normpath(os.path.join(folder, name))  # noqa: PTH118
