"""ELF symbol tables, read in bulk: pyelftools takes seconds for a large one."""

import struct
from collections.abc import Iterator
from itertools import chain, repeat
from typing import NamedTuple

from buildctl.audit.binary import MAX_NAME, Data, mapped
from buildctl.audit.elf import Elf, Need, Section

# The name's offset, the binding and the section's index, by ELF class. Every supported machine is little-endian.
_LAYOUTS = {1: struct.Struct("<I8xBxH"), 2: struct.Struct("<IBxH16x")}
_WEAK, _FIRST_VERSION = 2, 2


class _Symbol(NamedTuple):
    name: str
    is_defined: bool
    is_weak: bool


def defined(elf: Elf) -> set[str]:
    """The symbols that a file defines, exported or not, without their versions."""
    return exported(elf) | {
        each.name.partition("@")[0] for each in _table(elf, "SHT_SYMTAB") if each.is_defined
    }


def exported(elf: Elf) -> set[str]:
    return {each.name for each in _table(elf, "SHT_DYNSYM") if each.is_defined}


def unversioned(elf: Elf) -> tuple[set[str], set[str]]:
    """What a file takes from whichever library has it: those that it must have, and those that it can do without."""
    taken = [
        each
        for each, version in _dynamic(elf)
        if each.name and not each.is_defined and version < _FIRST_VERSION
    ]
    return {each.name for each in taken if not each.is_weak}, {
        each.name for each in taken if each.is_weak
    }


def to_blame(elf: Elf, needs: list[Need]) -> list[str]:
    """The symbols for which a file needs those versions, in the order of the versions."""
    rank = {need.index: position for position, need in enumerate(needs)}
    return [
        name
        for _, name in sorted(
            (rank[index], each.name) for each, index in _dynamic(elf) if index in rank
        )
    ]


def _dynamic(elf: Elf) -> Iterator[tuple[_Symbol, int]]:
    """Each with the index of its version."""
    with mapped(elf.path) as data:
        tables = _of_kind(elf, "SHT_GNU_versym")
        versions = [
            index for table in tables for (index,) in _rows(data, table, struct.Struct("<H"))
        ]
    return zip(_table(elf, "SHT_DYNSYM"), chain(versions, repeat(0)), strict=False)


def _of_kind(elf: Elf, kind: str) -> list[Section]:
    return [
        section
        for section in elf.sections
        if section.kind == kind and section.link < len(elf.sections)
    ][:1]


def _rows(data: Data, section: Section, layout: struct.Struct) -> Iterator[tuple[int, ...]]:
    return layout.iter_unpack(
        data[section.offset : section.offset + section.size // layout.size * layout.size]
    )


def _table(elf: Elf, kind: str) -> Iterator[_Symbol]:
    for table in _of_kind(elf, kind):
        strings = elf.sections[table.link]
        with mapped(elf.path) as data:
            # Latin-1 keeps every offset, and decodes the whole table in one step.
            names = data[strings.offset : strings.offset + strings.size].decode("latin-1")
            rows = _rows(data, table, _LAYOUTS[data[4]])
        for start, info, section in rows:
            end = names.find("\0", start, start + MAX_NAME)
            yield _Symbol(
                names[start : start + MAX_NAME if end < 0 else end],
                section != 0,
                info >> 4 == _WEAK,
            )
