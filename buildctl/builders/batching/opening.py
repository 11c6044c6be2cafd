"""This module finds the opening of a source: the directives that come before any of its code.

A header that begins with includes itself is opened too. If a.h begins with `#include <vector>`,
then `#include "a.h"` counts as the two lines `#include <vector>` and `#include "a.h"`. So sources
that begin with headers of their own can still have their first lines in common.

Anything that is not plainly understood ends an opening.
"""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from buildctl.builders.batching.seen_files import SeenFiles

_MOST_LINES = 120
_MOST_BYTES = 16_000
_COMMENT = r"//[^\n]*+|/\*(?s:.*?)\*/"
_STRING = r'(?<!R)"(?:\\.|[^"\\\n])*+"'
_DIRECTIVE = re.compile(
    rf"""(?>[ \t\n]+|{_COMMENT})*+\#((?>{_COMMENT}|{_STRING}|[^\n"'/]+|/(?!\*))*+)\n"""
)
_COMMENT_OR_STRING = re.compile(rf"({_STRING})|{_COMMENT}")
# Compilers disagree about whether these end a line or join two.
_ODD_LINE_END = re.compile(r"\\[ \t\f\v]+\n|\r|\?\?/|\0")
_GUARD = re.compile(r"if(?:ndef (\w+)| ! ?defined ?\(? ?(\w+) ?\)?)\ndefine (?:\1|\2)(?: 1)?")
_INCLUDE = re.compile(r'include\s*("[^"<>]+"|<[^"<>]+>)', re.ASCII)
_MOVABLE = re.compile(r"(?:define|undef|error|if|ifdef|ifndef|elif)\b.*|else|endif|pragma once")
# These mean something else in another file. A quoted name is looked for beside its file.
_POSITIONAL = re.compile(
    r'__(?:INCLUDE_LEVEL|LINE|COUNTER)__|__has_include_next|^define.*__has_|^(?:el)?if.*"'
)
_ONLY_CONDITIONS = re.compile(r"(?:#(?:if|el|endif).*\n)*")


class Span(NamedTuple):
    """The lines from `start` up to `end` are the beginning of a header that has been opened."""

    path: str
    guard: str
    start: int
    end: int


@dataclass
class Opening:
    """This is what the compiler reads first. A line is one directive, or a whole `#if` block."""

    lines: list[str] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)


class _Line(NamedTuple):
    text: str
    """This means the same in any file."""
    header: str = ""
    """This is the path of the project's header that the line includes for certain, if any."""


class OpeningReader:
    """This reads the openings of the sources that have the same -I folders."""

    def __init__(self, files: SeenFiles, folders: Sequence[str]) -> None:
        self.header_sizes: dict[str, int] = {}
        """Each line that includes a header of the project's stands here with that file's size."""
        self._files = files
        self._folders = folders
        self._header = cache(self._read_header)
        self._include = cache(self._find_header)

    def of(self, source: str) -> Opening:
        """Return the opening of the source with this path."""
        opening = Opening()
        lines = self._lines(source, _directives(self._files.read(source)))
        self._add(opening, lines, [source])
        return opening

    def _add(self, opening: Opening, lines: list[_Line], open_files: list[str]) -> bool:
        """Add the first lines of the innermost open file, and tell whether more may follow."""
        for line in lines:
            if line.header in open_files or len(opening.lines) + len(open_files) > _MOST_LINES:
                return False
            if line.text in opening.lines:
                continue
            if line.header:
                guard, inner = self._header(line)
                start = len(opening.lines)
                is_whole = self._add(opening, inner, [*open_files, line.header])
                if len(opening.lines) > start:
                    opening.spans.append(Span(line.header, guard, start, len(opening.lines)))
                if not is_whole:
                    return False
            opening.lines.append(line.text)
        return True

    def _read_header(self, line: _Line) -> tuple[str, list[_Line]]:
        content = self._files.read(line.header)
        self.header_sizes[line.text] = len(content)
        directives = _directives(content)
        guard = _GUARD.fullmatch("\n".join(directives[:2]))
        if guard:
            return guard[1] or guard[2], self._lines(line.header, directives[2:])
        return "", self._lines(line.header, directives)

    def _lines(self, path: str, directives: list[str]) -> list[_Line]:
        """Return the lines of a file up to its last include."""
        lines = list(self._each_line(path.rpartition("/")[0], directives))
        while lines and "#include" not in lines[-1].text:
            lines.pop()
        return lines

    def _each_line(self, folder: str, directives: list[str]) -> Iterator[_Line]:
        text = ""
        depth = 0
        for directive in directives:
            included = _INCLUDE.fullmatch(directive)
            ends_guard = depth == 0 and directive.startswith(("el", "endif"))
            if included and depth == 0:
                yield self._include(included[1], folder)
            elif included:
                text += self._include(included[1], folder).text
            elif ends_guard or not _MOVABLE.fullmatch(directive) or _POSITIONAL.search(directive):
                return
            elif directive != "pragma once":
                text += f"#{directive}\n"
                depth += directive.startswith("if") - (directive == "endif")
            if depth == 0:
                if not _ONLY_CONDITIONS.fullmatch(text):
                    yield _Line(text)
                text = ""

    def _find_header(self, spelling: str, folder: str) -> _Line:
        """A path is not normalised, since `__FILE__` would show that."""
        name = spelling[1:-1]
        searched = (os.path.join(each, name) for each in self._folders)  # noqa: PTH118
        found = next(filter(self._files.has, searched), "")
        beside = os.path.join(folder, name)  # noqa: PTH118
        if spelling.startswith('"') and beside != found and self._files.has(beside):
            return _Line(f'#include "{beside}"\n', beside)
        return _Line(f"#include <{name}>\n", found)


def _directives(content: bytes) -> list[str]:
    """Return the directives that a file begins with, without their comments and their `#`."""
    text = os.fsdecode(content[:_MOST_BYTES].removeprefix(b"\xef\xbb\xbf"))
    text = _ODD_LINE_END.split(text.replace("\r\n", "\n"), maxsplit=1)[0].replace("\\\n", "")
    directives = []
    position = 0
    while found := _DIRECTIVE.match(text, position):
        directive = _COMMENT_OR_STRING.sub(lambda each: each[1] or " ", found[1])
        directives.append(directive.strip(" \t"))
        position = found.end()
    return directives
