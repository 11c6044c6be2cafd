"""Where inside two versions of a file they differ: ELF sections, or the members of an archive or a wheel."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from buildctl.audit import ar, tree
from buildctl.audit.binary import Data, mapped
from buildctl.audit.elf import Elf
from buildctl.core.documents import Record

_BLOCK = 1 << 16
_EXCERPT = 60
_TEXT = re.compile(rb"[ -~]*")


class Part(Record, frozen=True):
    name: str
    """Empty for a file that has no parts."""
    old: str = ""
    new: str = ""
    """The text around the first difference, where it is text."""


def differing(old: Path, new: Path) -> list[Part]:
    with suppress(zipfile.BadZipFile, NotImplementedError, ValueError):
        if old.suffix in (".aar", ".apk", ".whl", ".zip"):
            return [
                Part(name)
                for name in sorted({name for name, _ in _checksums(old) ^ _checksums(new)})
            ]
    parts = []
    with mapped(old) as old_data, mapped(new) as new_data:
        before, after = _spans(old, old_data), _spans(new, new_data)
        for name in before | after:
            if name not in before or name not in after:
                parts.append(Part(name))
            elif (
                at := _first_difference(old_data, before[name], new_data, after[name])
            ) is not None:
                texts = (
                    _text_around(old_data, before[name], at),
                    _text_around(new_data, after[name], at),
                )
                parts.append(Part(name, *texts) if min(map(len, texts)) >= 6 else Part(name))
    return [part for part in parts if part != Part("")]


def _checksums(package: Path) -> set[tuple[str, int]]:
    with zipfile.ZipFile(package) as archive:
        return {(member.filename, member.CRC) for member in archive.infolist()}


def _spans(path: Path, data: Data) -> dict[str, range]:
    spans: dict[str, range] = {}
    counts: dict[str, int] = {}
    for name, start, size in _entries(path, data):
        counts[name] = counts.get(name, 0) + 1
        spans[name if counts[name] == 1 else f"{name} ({counts[name]})"] = range(
            start, start + size
        )
    return spans


def _entries(path: Path, data: Data) -> Iterator[tuple[str, int, int]]:
    match tree.read(path):
        case Elf(sections=[_, *sections]):
            return ((section.name, section.offset, section.size) for section in sections)
        case ar.StaticArchive():
            return (
                ("(index)" if each.name.startswith("/") else each.name, each.offset, each.size)
                for each in ar.members(data)
            )
    return iter([("", 0, len(data))])


def _first_difference(old: Data, before: range, new: Data, after: range) -> int | None:
    for at in range(0, max(len(before), len(after)), _BLOCK):
        first, second = _slice(old, before[at : at + _BLOCK]), _slice(new, after[at : at + _BLOCK])
        if first != second:
            unequal = (
                index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b
            )
            return at + next(unequal, min(len(first), len(second)))
    return None


def _text_around(data: Data, span: range, at: int) -> str:
    lead, rest = (
        _slice(data, span[max(0, at - _EXCERPT) : at])[::-1],
        _slice(data, span[at : at + _EXCERPT]),
    )
    head, tail = (match[0] if (match := _TEXT.match(side)) else b"" for side in (lead, rest))
    return (head[::-1] + tail).decode()


def _slice(data: Data, span: range) -> bytes:
    return data[span.start : span.stop]
