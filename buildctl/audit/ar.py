"""Reads and normalises static archives, in the GNU and BSD forms of `ar`."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from buildctl.audit import elf
from buildctl.audit.binary import MAX_NAME, DamagedFileError, Data, mapped, piece, require

MAGIC = b"!<arch>\n"
THIN_MAGIC = b"!<thin>\n"

# The fields of a member's header. The stamp is its time, user, group and mode.
_HEADER_SIZE = 60
_NAME = slice(0, 16)
_STAMP = slice(16, 48)
_MODE = slice(40, 48)
_SIZE = slice(48, 58)
_TERMINATOR = slice(58, 60)

_INDEX_WORD_SIZES = {"/": 4, "/SYM64/": 8}


@dataclass(frozen=True)
class StaticArchive:
    """A static library, with the names of its ELF members grouped by machine."""

    path: Path
    members_by_machine: dict[str, list[str]]


@dataclass(frozen=True)
class ArchiveMember:
    """One entry of a static archive, with the offsets of its header and its content."""

    name: str
    header_offset: int
    offset: int
    size: int


def read(path: Path) -> StaticArchive:
    """Read which machines the members of an archive were compiled for."""
    by_machine: dict[str, list[str]] = {}
    with mapped(path) as data:
        for member in members(data):
            start = data[member.offset : member.offset + min(member.size, elf.IDENTITY_SIZE)]
            if start.startswith(elf.MAGIC):
                by_machine.setdefault(elf.machine_of(start), []).append(member.name)
    return StaticArchive(path, by_machine)


def defined_symbols(archive: StaticArchive) -> set[str]:
    """Return the symbols that the archive's index lists."""
    with mapped(archive.path) as data:
        for member in members(data):
            word_size = _INDEX_WORD_SIZES.get(member.name)
            if word_size:
                # The index holds a count, that many offsets, and then the names.
                index = data[member.offset : member.offset + member.size]
                count = int.from_bytes(index[:word_size], "big")
                names = index[word_size * (count + 1) :]
                return set(names.decode("latin-1").split("\0"))
    return set()


def clear_member_times(path: Path) -> None:
    """Overwrite the time, owner and mode that an archiver wrote into each member's header.

    Any other kind of file is left alone, and so is a damaged archive, which the audit reports.
    """
    with mapped(path) as data:
        if data[: len(MAGIC)] != MAGIC:
            return
        try:
            offsets = [member.header_offset for member in members(data)]
        except DamagedFileError:
            return
    with path.open("r+b") as file:
        for offset in offsets:
            file.seek(offset)
            header = file.read(_HEADER_SIZE)
            # The table of long names has a blank stamp, and the index has the mode 0.
            if not header[_STAMP].strip():
                continue
            mode = b"0" if header[_MODE].strip() == b"0" else b"644"
            file.seek(offset + _STAMP.start)
            file.write(b"%-12d%-6d%-6d%-8s" % (0, 0, 0, mode))


def members(data: Data) -> Iterator[ArchiveMember]:
    """Yield each member of an archive, the index and the table of long names included."""
    position = len(MAGIC)
    long_names = b""
    while position < len(data):
        header = piece(data, position, _HEADER_SIZE, "a member's header")
        if header[_TERMINATOR] != b"`\n" or not header[_SIZE].strip().isdigit():
            raise DamagedFileError(f"the member's header at byte {position:,} is not valid")
        name = header[_NAME].rstrip()
        start = position + _HEADER_SIZE
        size = int(header[_SIZE])
        end = start + size
        require(data, start, size, "a member")
        if name == b"//":
            long_names = data[start:end]
        elif name.startswith(b"#1/") and name[3:].isdigit():
            # BSD puts a long name in front of the content.
            name_size = min(int(name[3:]), size)
            name = data[start : start + name_size].rstrip(b"\0")
            start += name_size
        elif name.startswith(b"/") and name[1:].isdigit():
            # GNU gives the offset of a long name in its table.
            offset = int(name[1:])
            name = long_names[offset : offset + MAX_NAME].partition(b"/\n")[0]
        elif not name.startswith(b"/"):
            name = name.removesuffix(b"/")
        yield ArchiveMember(name.decode(errors="replace"), position, start, end - start)
        position = end + size % 2
