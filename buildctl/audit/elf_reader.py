"""Reads the headers of an ELF file that may be damaged.

pyelftools supplies the layouts. Its section and segment objects are not used, because they parse
whole hash tables as they are made, and follow any count that a damaged file claims.
"""

import io
import struct
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from elftools.common.exceptions import ELFError
from elftools.construct import ConstructError
from elftools.elf.structs import ELFStructs

from buildctl.audit.binary import DamagedFileError, Data, mapped, piece, require, text_at
from buildctl.audit.elf import IDENTITY_SIZE, Elf, ElfSection, VersionNeed, machine_of

_MAX_ENTRIES = 4096
"""A file may have this many segments, dynamic entries or versions. Real files have tens."""
_MAX_SEARCH_PATH = 1 << 17
_MAX_NOTES = 1 << 16

_VER_FLG_WEAK = 2
_DF_TEXTREL = 4
_PF_X = 1
_ANDROID_NOTE = b"\1\0\0\0Android\0"
"""This is the note's type and owner. The API level is the word that follows."""


def read(path: Path) -> Elf:
    """Read an ELF file, or raise `DamagedFileError`."""
    with mapped(path) as data:
        try:
            return _Reader(data).read(path)
        except (ELFError, ConstructError, struct.error, OverflowError) as cause:
            raise DamagedFileError("its ELF tables are cut short or not valid") from cause


class _Reader:
    """Parses the tables of one file."""

    def __init__(self, data: Data) -> None:
        self.data = data
        self.machine = machine_of(data[:IDENTITY_SIZE])
        self.structs: Any = ELFStructs(little_endian=data[5] == 1, elfclass=32 * data[4])
        self.structs.create_basic_structs()
        [header] = self._table(self.structs.Elf_Ehdr, 0, 1, "its ELF header")
        self.structs.create_advanced_structs(
            header.e_type, header.e_machine, header.e_ident.EI_OSABI
        )
        self.header = header
        self.segments: dict[str, list[Any]] = {}

    def read(self, path: Path) -> Elf:
        """Return all that the audit needs of the file's headers."""
        elf = Elf(path, self.machine, "other", self.header.e_flags, self._sections())
        if self.header.e_type == "ET_REL" or _is_debug_file(elf):
            return elf
        if self.header.e_type not in ("ET_EXEC", "ET_DYN"):
            raise DamagedFileError("it is no program, library or object file")
        self._read_segments()
        elf = self._with_segments(elf)
        elf = self._with_dynamic_section(elf)
        # Some libraries can be started too, as libc can. Their SONAME tells them from a program.
        if elf.fixed_address or (elf.interpreter and not elf.soname):
            return replace(elf, kind="program")
        return replace(elf, kind="library")

    def _sections(self) -> list[ElfSection]:
        if not self.header.e_shoff:
            return []
        headers = self._table(
            self.structs.Elf_Shdr, self.header.e_shoff, self.header.e_shnum, "its section table"
        )
        if not 0 < self.header.e_shstrndx < len(headers):
            return []
        names = headers[self.header.e_shstrndx].sh_offset
        sections = []
        for header in headers:
            name = text_at(self.data, names + header.sh_name)
            size = 0 if header.sh_type in ("SHT_NOBITS", "SHT_NULL") else header.sh_size
            require(self.data, header.sh_offset, size, f"its section {name}")
            section = ElfSection(name, header.sh_type, header.sh_offset, size, header.sh_link)
            sections.append(section)
        if sum(section.size for section in sections) > len(self.data):
            raise DamagedFileError("its sections overlap")
        return sections

    def _read_segments(self) -> None:
        layout = self.structs.Elf_Phdr
        count = self.header.e_phnum
        if count > _MAX_ENTRIES or self.header.e_phentsize != layout.sizeof():
            raise DamagedFileError("its table of segments is not valid")
        for segment in self._table(layout, self.header.e_phoff, count, "its segment table"):
            self.segments.setdefault(segment.p_type, []).append(segment)
        if "PT_LOAD" not in self.segments:
            raise DamagedFileError("it has nothing to load")
        for segment in self.segments["PT_LOAD"]:
            require(self.data, segment.p_offset, segment.p_filesz, "its code and data")

    def _with_segments(self, elf: Elf) -> Elf:
        interpreter = ""
        if "PT_INTERP" in self.segments:
            interpreter = text_at(self.data, self.segments["PT_INTERP"][0].p_offset)
        stacks = self.segments.get("PT_GNU_STACK", [])
        return replace(
            elf,
            alignment=min(segment.p_align for segment in self.segments["PT_LOAD"]),
            interpreter=interpreter,
            fixed_address=self.header.e_type == "ET_EXEC",
            executable_stack=any(stack.p_flags & _PF_X for stack in stacks),
            tls_size=sum(segment.p_memsz for segment in self.segments.get("PT_TLS", [])),
            android_api=self._android_api(),
        )

    def _android_api(self) -> int:
        for segment in self.segments.get("PT_NOTE", []):
            size = min(segment.p_filesz, _MAX_NOTES)
            notes = piece(self.data, segment.p_offset, size, "its notes")
            level = notes.partition(_ANDROID_NOTE)[2][:4]
            if level:
                return int.from_bytes(level, "little")
        return 0

    def _with_dynamic_section(self, elf: Elf) -> Elf:
        tags = self._dynamic_tags()
        if not tags:
            return elf
        if "DT_STRTAB" not in tags:
            raise DamagedFileError("its dynamic section has no names")
        strings = self._offset_of(tags["DT_STRTAB"][0])
        needed = [text_at(self.data, strings + offset) for offset in tags.get("DT_NEEDED", [])]
        flags = tags.get("DT_FLAGS", [0])[0]

        def text(tag: str) -> str:
            if tag not in tags:
                return ""
            return text_at(self.data, strings + tags[tag][0], _MAX_SEARCH_PATH)

        return replace(
            elf,
            soname=text("DT_SONAME"),
            needed=list(dict.fromkeys(needed)),
            runpath=_split_search_path(text("DT_RUNPATH")),
            rpath=_split_search_path(text("DT_RPATH")),
            text_relocations="DT_TEXTREL" in tags or bool(flags & _DF_TEXTREL),
            needed_versions=self._needed_versions(tags, strings),
            defined_versions=self._defined_versions(tags, strings),
        )

    def _dynamic_tags(self) -> dict[str, list[int]]:
        if "PT_DYNAMIC" not in self.segments:
            return {}
        segment = self.segments["PT_DYNAMIC"][0]
        layout = self.structs.Elf_Dyn
        count = min(segment.p_filesz // layout.sizeof(), _MAX_ENTRIES)
        tags: dict[str, list[int]] = {}
        for entry in self._table(layout, segment.p_offset, count, "its dynamic section"):
            if entry.d_tag == "DT_NULL":
                break
            tags.setdefault(entry.d_tag, []).append(entry.d_val)
        return tags

    def _needed_versions(self, tags: dict[str, list[int]], strings: int) -> list[VersionNeed]:
        if "DT_VERNEED" not in tags:
            return []
        start = self._offset_of(tags["DT_VERNEED"][0])
        needs = []
        count = 0
        for offset, library in self._chain(self.structs.Elf_Verneed, start, "vn_next"):
            library_name = text_at(self.data, strings + library.vn_file)
            first = offset + library.vn_aux
            for _, entry in self._chain(self.structs.Elf_Vernaux, first, "vna_next"):
                count += 1
                if count > _MAX_ENTRIES:
                    raise DamagedFileError("its symbol versions have no end")
                if not entry.vna_flags & _VER_FLG_WEAK:
                    version = text_at(self.data, strings + entry.vna_name)
                    needs.append(VersionNeed(library_name, version, entry.vna_other))
        return needs

    def _defined_versions(self, tags: dict[str, list[int]], strings: int) -> dict[int, str]:
        if "DT_VERDEF" not in tags:
            return {}
        start = self._offset_of(tags["DT_VERDEF"][0])
        versions = {}
        for offset, entry in self._chain(self.structs.Elf_Verdef, start, "vd_next"):
            layout = self.structs.Elf_Verdaux
            [name] = self._table(layout, offset + entry.vd_aux, 1, "its symbol versions")
            versions[entry.vd_ndx] = text_at(self.data, strings + name.vda_name)
        return versions

    def _chain(self, layout: Any, offset: int, next_field: str) -> Iterator[tuple[int, Any]]:
        """Yield the offset and the content of each entry in a linked list of versions."""
        for _ in range(_MAX_ENTRIES):
            [entry] = self._table(layout, offset, 1, "its symbol versions")
            yield offset, entry
            if not entry[next_field]:
                return
            offset += entry[next_field]
        raise DamagedFileError("its symbol versions have no end")

    def _table(self, layout: Any, offset: int, count: int, what: str) -> list[Any]:
        stream = io.BytesIO(piece(self.data, offset, count * layout.sizeof(), what))
        return [layout.parse_stream(stream) for _ in range(count)]

    def _offset_of(self, address: int) -> int:
        """Return the place in the file that is mapped at an address."""
        for segment in self.segments["PT_LOAD"]:
            distance = address - segment.p_vaddr
            if 0 <= distance < segment.p_filesz:
                return int(segment.p_offset + distance)
        raise DamagedFileError("its dynamic section points outside it")


def _is_debug_file(elf: Elf) -> bool:
    """A separate debug file keeps the headers of its program, but none of its code."""
    return any(each.name == ".text" and each.kind == "SHT_NOBITS" for each in elf.sections)


def _split_search_path(text: str) -> list[str]:
    if not text:
        return []
    return text.split(":")
