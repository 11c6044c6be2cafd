"""This module reads the little that must be known about a program before it is started.

It reads the ELF header itself, because importing an ELF library would slow down every run.
"""

import struct
from dataclasses import dataclass
from pathlib import Path

_MAGIC = b"\x7fELF"
_HEADER = struct.Struct("<16xH14xQ14xHH")
_ET_DYN = 3
_PT_INTERP = 3


@dataclass(frozen=True)
class ProgramHeader:
    """This says how a 64-bit ELF program is loaded."""

    is_dynamic: bool
    """Whether it names a loader, which a static program does not."""
    is_position_independent: bool


def read_header(program: Path) -> ProgramHeader | None:
    """Return how a program is loaded, or None if it is not compiled, as a script is not."""
    with program.open("rb") as file:
        header = file.read(_HEADER.size)
        if len(header) < _HEADER.size or not header.startswith(_MAGIC):
            return None
        kind, table_offset, entry_size, entry_count = _HEADER.unpack(header)
        file.seek(min(table_offset, program.stat().st_size))
        segment_types = []
        for _ in range(entry_count):
            entry = file.read(entry_size)
            segment_types.append(int.from_bytes(entry[:4], "little"))
    return ProgramHeader(_PT_INTERP in segment_types, kind == _ET_DYN)
