"""Finds the ELF sections, or the members of an archive or a wheel, in which two files differ."""

import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from buildctl.audit import ar, tree
from buildctl.audit.binary import Data, mapped
from buildctl.audit.elf import Elf
from buildctl.core.documents import Record

_ZIP_SUFFIXES = (".aar", ".apk", ".whl", ".zip")
_BLOCK_SIZE = 1 << 16
_EXCERPT_SIZE = 60
_SHORTEST_TEXT = 6
_NOT_TEXT = re.compile(rb"[^ -~]")


class Part(Record, frozen=True):
    """A part that differs, with the text around the first difference where that is text."""

    name: str
    """This is empty for a file that has no parts."""
    old: str = ""
    new: str = ""


def differing(old: Path, new: Path) -> list[Part]:
    """Return the parts in which two versions of a file differ."""
    if old.suffix in _ZIP_SUFFIXES:
        # A damaged zip file is compared as plain bytes.
        with suppress(zipfile.BadZipFile, NotImplementedError, ValueError):
            names = {name for name, _ in _checksums(old) ^ _checksums(new)}
            return [Part(name) for name in sorted(names)]
    parts = []
    with mapped(old) as old_data, mapped(new) as new_data:
        old_spans = _spans(old, old_data)
        new_spans = _spans(new, new_data)
        for name in old_spans | new_spans:
            if name not in old_spans or name not in new_spans:
                parts.append(Part(name))
                continue
            offset = _first_difference(old_data, old_spans[name], new_data, new_spans[name])
            if offset is None:
                continue
            old_text = _text_around(old_data, old_spans[name], offset)
            new_text = _text_around(new_data, new_spans[name], offset)
            if min(len(old_text), len(new_text)) >= _SHORTEST_TEXT:
                parts.append(Part(name, old_text, new_text))
            else:
                parts.append(Part(name))
    return [part for part in parts if part.name or part.old]


def _checksums(package: Path) -> set[tuple[str, int]]:
    with zipfile.ZipFile(package) as archive:
        return {(member.filename, member.CRC) for member in archive.infolist()}


def _spans(path: Path, data: Data) -> dict[str, range]:
    """Return the bytes that each part takes up. A name that comes again gets a number."""
    spans = {}
    counts: Counter[str] = Counter()
    for name, offset, size in _parts(path, data):
        counts[name] += 1
        if counts[name] > 1:
            name = f"{name} ({counts[name]})"
        spans[name] = range(offset, offset + size)
    return spans


def _parts(path: Path, data: Data) -> Iterator[tuple[str, int, int]]:
    file = tree.read(path)
    if isinstance(file, Elf) and file.sections:
        # The first section is always empty.
        for section in file.sections[1:]:
            yield section.name, section.offset, section.size
    elif isinstance(file, ar.StaticArchive):
        for member in ar.members(data):
            name = "(index)" if member.name.startswith("/") else member.name
            yield name, member.offset, member.size
    else:
        yield "", 0, len(data)


def _first_difference(old: Data, old_span: range, new: Data, new_span: range) -> int | None:
    for start in range(0, max(len(old_span), len(new_span)), _BLOCK_SIZE):
        old_block = _slice(old, old_span[start : start + _BLOCK_SIZE])
        new_block = _slice(new, new_span[start : start + _BLOCK_SIZE])
        if old_block == new_block:
            continue
        common_size = min(len(old_block), len(new_block))
        for index in range(common_size):
            if old_block[index] != new_block[index]:
                return start + index
        return start + common_size
    return None


def _text_around(data: Data, span: range, offset: int) -> str:
    """Return the run of printable characters that reaches an offset from either side."""
    before = _slice(data, span[max(0, offset - _EXCERPT_SIZE) : offset])
    after = _slice(data, span[offset : offset + _EXCERPT_SIZE])
    return (_NOT_TEXT.split(before)[-1] + _NOT_TEXT.split(after)[0]).decode()


def _slice(data: Data, span: range) -> bytes:
    return data[span.start : span.stop]
