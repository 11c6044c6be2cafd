"""Reads ELF symbol tables and relocations in bulk. pyelftools takes seconds for a large table."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, repeat
from typing import NamedTuple

from buildctl.audit.binary import MAX_NAME, Data, mapped
from buildctl.audit.elf import Elf, ElfSection, VersionNeed

ANY_VERSION = "*"
"""A definition with no version is filed under this one, since it meets a need for any."""

# A symbol's name offset, binding and section index, by ELF class. All platforms are little-endian.
_SYMBOL_LAYOUTS = {1: struct.Struct("<I8xBxH"), 2: struct.Struct("<IBxH16x")}
_VERSION_LAYOUT = struct.Struct("<H")
_RELOCATION_LAYOUT = struct.Struct("<8xII8x")

_STB_LOCAL = 0
_STB_WEAK = 2
_VERSYM_HIDDEN = 0x8000
_OLDEST_VERSION = 2
"""This is the index of the first version that a file names. Lower ones stand for no version."""

_COPY_RELOCATIONS = {"aarch64": 1024, "x86_64": 5}
_STATIC_TLS_RELOCATIONS = {"aarch64": 1030, "x86_64": 18}

VersionedName = tuple[str, str]
"""A symbol's name and its version, which is empty if it has none."""


@dataclass(frozen=True)
class Linkage:
    """What a file offers to the other files of a process, and what it takes from them."""

    exports: set[VersionedName] = field(default_factory=set)
    """Every reference that a symbol of this file would satisfy."""
    imports: set[VersionedName] = field(default_factory=set)
    """The references that the loader must bind. Weak ones may stay unbound, and are left out."""
    static_tls: set[VersionedName] = field(default_factory=set)
    """The thread-local variables of other files that it reaches with the initial-exec model."""
    has_static_tls: bool = False
    """Whether it reaches its own thread-local variables with that model."""


class _Symbol(NamedTuple):
    """One entry of a symbol table."""

    name: str
    is_defined: bool
    binding: int


def defined(elf: Elf) -> set[str]:
    """Return the symbols that a file defines, exported or not, without their versions."""
    table = chain(_symbols(elf, "SHT_DYNSYM"), _symbols(elf, "SHT_SYMTAB"))
    return {symbol.name.partition("@")[0] for symbol in table if symbol.is_defined}


def undefined(elf: Elf) -> set[str]:
    """Return the dynamic symbols that a file mentions and does not define."""
    return {symbol.name for symbol in _symbols(elf, "SHT_DYNSYM") if not symbol.is_defined}


def needing(elf: Elf, needs: list[VersionNeed]) -> list[str]:
    """Return the symbols for which a file needs those versions, in the order of the versions."""
    ranks = {need.index: rank for rank, need in enumerate(needs)}
    found = []
    for symbol, version_index in _dynamic_symbols(elf):
        if version_index in ranks:
            found.append((ranks[version_index], symbol.name))
    return [name for _, name in sorted(found)]


def linkage(elf: Elf) -> Linkage:
    """Read what a file for a 64-bit Linux exports, and what its relocations refer to."""
    relocations = _relocations(elf)
    copied = relocations.get(_COPY_RELOCATIONS[elf.machine], set())
    static_tls = relocations.get(_STATIC_TLS_RELOCATIONS[elf.machine], set())
    referenced = set[int]().union(*relocations.values())
    needed_versions = {need.index: need.version for need in elf.needed_versions}

    # A relocation that names no symbol is for a variable of the file's own.
    has_static_tls = 0 in static_tls
    exports: set[VersionedName] = set()
    imports: set[VersionedName] = set()
    foreign_tls: set[VersionedName] = set()
    for number, (symbol, version_index) in enumerate(_dynamic_symbols(elf)):
        if symbol.binding == _STB_LOCAL:
            continue
        # A program's copy of a library's variable looks defined, but is filled from the library.
        if symbol.is_defined and number not in copied:
            exports.update(_satisfied_references(elf, symbol.name, version_index))
            has_static_tls = has_static_tls or number in static_tls
        elif number in referenced and symbol.binding != _STB_WEAK:
            reference = (symbol.name, needed_versions.get(version_index, ""))
            imports.add(reference)
            if number in static_tls:
                foreign_tls.add(reference)
    return Linkage(exports, imports, foreign_tls, has_static_tls)


def _satisfied_references(elf: Elf, name: str, version_index: int) -> list[VersionedName]:
    """Return the references that glibc's loader would bind to one definition."""
    is_hidden = version_index & _VERSYM_HIDDEN
    index = version_index & ~_VERSYM_HIDDEN
    if index < _OLDEST_VERSION:
        return [(name, ""), (name, ANY_VERSION)]
    version = elf.defined_versions.get(index, "")
    # A reference with no version takes the oldest version, or else the default one.
    if index == _OLDEST_VERSION or not is_hidden:
        return [(name, ""), (name, version)]
    return [(name, version)]


def _relocations(elf: Elf) -> dict[int, set[int]]:
    """Return the numbers of the dynamic symbols that relocations name, by type of relocation."""
    found: dict[int, set[int]] = {}
    with mapped(elf.path) as data:
        for section in _linked_sections(elf, "SHT_RELA"):
            # --emit-relocs keeps the linker's own relocations, which name the full symbol table.
            if elf.sections[section.link].kind != "SHT_DYNSYM":
                continue
            for kind, number in set(_rows(data, section, _RELOCATION_LAYOUT)):
                found.setdefault(kind, set()).add(number)
    return found


def _dynamic_symbols(elf: Elf) -> Iterator[tuple[_Symbol, int]]:
    """Yield each dynamic symbol with the index of its version."""
    indexes = []
    tables = _linked_sections(elf, "SHT_GNU_versym")
    if tables:
        with mapped(elf.path) as data:
            indexes = [index for (index,) in _rows(data, tables[0], _VERSION_LAYOUT)]
    return zip(_symbols(elf, "SHT_DYNSYM"), chain(indexes, repeat(0)), strict=False)


def _symbols(elf: Elf, kind: str) -> Iterator[_Symbol]:
    tables = _linked_sections(elf, kind)
    if not tables:
        return
    strings = elf.sections[tables[0].link]
    with mapped(elf.path) as data:
        # Latin-1 keeps every offset, and decodes the whole table in one step.
        names = data[strings.offset : strings.offset + strings.size].decode("latin-1")
        rows = _rows(data, tables[0], _SYMBOL_LAYOUTS[data[4]])
    for start, info, section in rows:
        end = names.find("\0", start, start + MAX_NAME)
        if end < 0:
            end = start + MAX_NAME
        yield _Symbol(names[start:end], section != 0, info >> 4)


def _linked_sections(elf: Elf, kind: str) -> list[ElfSection]:
    """Return the sections of one kind, but for any that link to a section which is not there."""
    count = len(elf.sections)
    return [section for section in elf.sections if section.kind == kind and section.link < count]


def _rows(data: Data, section: ElfSection, layout: struct.Struct) -> Iterator[tuple[int, ...]]:
    whole_rows = section.size - section.size % layout.size
    return layout.iter_unpack(data[section.offset : section.offset + whole_rows])
