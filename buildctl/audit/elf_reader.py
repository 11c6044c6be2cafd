"""Reading an ELF file that may be damaged.

pyelftools gives the layouts. Its section and segment objects are left out: they parse whole hash tables as they are
made, and follow any count that a damaged file claims.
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

from buildctl.audit.binary import Damaged, Data, mapped, piece, require, text_at
from buildctl.audit.elf import Elf, Need, Section, machine_of

MAX_ENTRIES = 4096
"""Of segments, dynamic entries or symbol versions. Real files have tens."""
_MAX_SEARCH_PATH = 1 << 17
_WEAK_VERSION, _TEXTREL_FLAG, _EXECUTE_FLAG = 2, 4, 1


def read(path: Path) -> Elf:
    with mapped(path) as data:
        try:
            return _Reader(data).read(path)
        except (ELFError, ConstructError, struct.error, OverflowError) as cause:
            raise Damaged("its ELF tables are cut short or not valid") from cause


class _Reader:
    def __init__(self, data: Data) -> None:
        self.data = data
        self.machine = machine_of(data[:20])
        self.header, self.structs = _header(data)
        self.segments: list[Any] = []

    def read(self, path: Path) -> Elf:
        elf = Elf(path, self.machine, "other", self.header.e_flags, self.sections())
        hollow = any(
            section.name == ".text" and section.kind == "SHT_NOBITS" for section in elf.sections
        )
        if self.header.e_type == "ET_REL" or hollow:
            return elf
        if self.header.e_type not in ("ET_EXEC", "ET_DYN"):
            raise Damaged("it is no program, library or object file")
        if (
            self.header.e_phnum > MAX_ENTRIES
            or self.header.e_phentsize != self.structs.Elf_Phdr.sizeof()
        ):
            raise Damaged("its table of segments is not valid")
        self.segments = self.table(
            self.structs.Elf_Phdr, self.header.e_phoff, self.header.e_phnum, "its segment table"
        )
        if not (loads := self.of_type("PT_LOAD")):
            raise Damaged("it has nothing to load")
        for segment in loads:
            require(self.data, segment.p_offset, segment.p_filesz, "its code and data")
        interpreter = "".join(
            text_at(self.data, segment.p_offset) for segment in self.of_type("PT_INTERP")[:1]
        )
        fixed_address = self.header.e_type == "ET_EXEC"
        elf = replace(
            elf,
            alignment=min(segment.p_align for segment in loads),
            interpreter=interpreter,
            fixed_address=fixed_address,
            executable_stack=any(
                segment.p_flags & _EXECUTE_FLAG for segment in self.of_type("PT_GNU_STACK")
            ),
            android_api=self.android_api(),
        )
        elf = self.with_dynamic(elf)
        return replace(
            elf, kind="program" if fixed_address or (interpreter and not elf.soname) else "library"
        )

    def sections(self) -> list[Section]:
        if not self.header.e_shoff:
            return []
        headers = self.table(
            self.structs.Elf_Shdr, self.header.e_shoff, self.header.e_shnum, "its section table"
        )
        if not 0 < self.header.e_shstrndx < len(headers):
            return []
        names = headers[self.header.e_shstrndx].sh_offset
        sections = []
        for header in headers:
            size = 0 if header.sh_type in ("SHT_NOBITS", "SHT_NULL") else header.sh_size
            name = text_at(self.data, names + header.sh_name)
            require(self.data, header.sh_offset, size, f"its section {name}")
            sections.append(Section(name, header.sh_type, header.sh_offset, size, header.sh_link))
        if sum(section.size for section in sections) > len(self.data):
            raise Damaged("its sections overlap")
        return sections

    def android_api(self) -> int:
        for segment in self.of_type("PT_NOTE"):
            notes = piece(self.data, segment.p_offset, min(segment.p_filesz, 1 << 16), "its notes")
            # The note's type, 1, and its owner; the level is the first word after them.
            if level := notes.partition(b"\1\0\0\0Android\0")[2][:4]:
                return int.from_bytes(level, "little")
        return 0

    def with_dynamic(self, elf: Elf) -> Elf:
        tags: dict[str, list[int]] = {}
        layout = self.structs.Elf_Dyn
        for segment in self.of_type("PT_DYNAMIC")[:1]:
            count = min(segment.p_filesz // layout.sizeof(), MAX_ENTRIES)
            for entry in self.table(layout, segment.p_offset, count, "its dynamic section"):
                if entry.d_tag == "DT_NULL":
                    break
                tags.setdefault(entry.d_tag, []).append(entry.d_val)
        if not tags:
            return elf
        if "DT_STRTAB" not in tags:
            raise Damaged("its dynamic section has no names")
        strings = self.offset_of(tags["DT_STRTAB"][0])

        def texts(tag: str) -> list[str]:
            return [text_at(self.data, strings + value) for value in tags.get(tag, [])]

        def folders(tag: str) -> list[str]:
            paths = [
                text_at(self.data, strings + value, _MAX_SEARCH_PATH)
                for value in tags.get(tag, [])[:1]
            ]
            return [folder for path in paths if path for folder in path.split(":")]

        return replace(
            elf,
            soname="".join(texts("DT_SONAME")[:1]),
            needed=list(dict.fromkeys(texts("DT_NEEDED"))),
            runpath=folders("DT_RUNPATH"),
            rpath=folders("DT_RPATH"),
            text_relocations="DT_TEXTREL" in tags
            or any(flags & _TEXTREL_FLAG for flags in tags.get("DT_FLAGS", [])),
            needs=[
                need
                for address in tags.get("DT_VERNEED", [])[:1]
                for need in self.needs(address, strings)
            ],
            versions=frozenset(
                name for at in tags.get("DT_VERDEF", [])[:1] for name in self.versions(at, strings)
            ),
        )

    def needs(self, address: int, strings: int) -> Iterator[Need]:
        count = 0
        for offset, library in self.chain(
            self.structs.Elf_Verneed, self.offset_of(address), "vn_next"
        ):
            for _, entry in self.chain(
                self.structs.Elf_Vernaux, offset + library.vn_aux, "vna_next"
            ):
                if (count := count + 1) > MAX_ENTRIES:
                    raise Damaged("its symbol versions have no end")
                if not entry.vna_flags & _WEAK_VERSION:
                    name, version = (
                        text_at(self.data, strings + at) for at in (library.vn_file, entry.vna_name)
                    )
                    yield Need(name, version, entry.vna_other)

    def versions(self, address: int, strings: int) -> Iterator[str]:
        for offset, entry in self.chain(
            self.structs.Elf_Verdef, self.offset_of(address), "vd_next"
        ):
            [first] = self.table(
                self.structs.Elf_Verdaux, offset + entry.vd_aux, 1, "its symbol versions"
            )
            yield text_at(self.data, strings + first.vda_name)

    def chain(self, layout: Any, offset: int, step: str) -> Iterator[tuple[int, Any]]:
        for _ in range(MAX_ENTRIES):
            [entry] = self.table(layout, offset, 1, "its symbol versions")
            yield offset, entry
            if not entry[step]:
                return
            offset += entry[step]
        raise Damaged("its symbol versions have no end")

    def table(self, layout: Any, offset: int, count: int, what: str) -> list[Any]:
        stream = io.BytesIO(piece(self.data, offset, count * layout.sizeof(), what))
        return [layout.parse_stream(stream) for _ in range(count)]

    def of_type(self, kind: str) -> list[Any]:
        return [segment for segment in self.segments if segment.p_type == kind]

    def offset_of(self, address: int) -> int:
        for segment in self.of_type("PT_LOAD"):
            if 0 <= address - segment.p_vaddr < segment.p_filesz:
                return int(address - segment.p_vaddr + segment.p_offset)
        raise Damaged("its dynamic section points outside it")


def _header(data: Data) -> tuple[Any, Any]:
    little, bits = data[5] == 1, 32 * data[4]
    structs = ELFStructs(little_endian=little, elfclass=bits)
    structs.create_basic_structs()
    header = structs.Elf_Ehdr.parse(piece(data, 0, structs.Elf_Ehdr.sizeof(), "its ELF header"))
    structs.create_advanced_structs(header.e_type, header.e_machine, header.e_ident.EI_OSABI)
    return header, structs
