"""Reads an ETDump, ExecuTorch's profile format, with neither torch nor flatc.

It is a size-prefixed flatbuffer, whose schema is devtools/etdump/etdump_schema_flatcc.fbs in
ExecuTorch. A dump may hold millions of events, so this reader makes no object for a table.
"""

import struct
from collections.abc import Iterator
from pathlib import Path

import msgspec

from buildctl.core.errors import BuildctlError, UsageError

IDENTIFIER = b"ED00"
VERSION = 0
MAX_NAME = 4096
"""The bytes that a name may have. The format itself limits a dump to 4 GiB."""

_HEAD = 12
_FIELDS = 8
_COPY_AGAIN = (
    "copy it from the device again; a runner that crashed or ran out of space leaves part of a dump"
)
_uint = struct.Struct("<I").unpack_from
_int = struct.Struct("<i").unpack_from
_ulong = struct.Struct("<Q").unpack_from


class Span(msgspec.Struct, frozen=True, gc=False):
    """One profiling event, as the runtime wrote it."""

    name: str
    instruction: int
    delegated: bool
    start: int
    length: int
    """This is in nanoseconds, unless a backend's event names another unit."""


class Block(msgspec.Struct, frozen=True):
    """One run of the model, or its loading."""

    name: str
    spans: list[Span]


def read(path: Path) -> list[Block]:
    """Read the dump in a file."""
    try:
        with path.open("rb") as file:
            content = file.read(_HEAD)
            # A large file of another kind is refused by its head, unread.
            if content.endswith(IDENTIFIER):
                content += file.read()
    except OSError as cause:
        raise UsageError(f"cannot read {path}: {cause.strerror}") from cause
    return parse(content, str(path))


def parse(content: bytes, name: str) -> list[Block]:
    """Read a dump, which errors call `name`."""
    if len(content) < _HEAD:
        raise BuildctlError(
            f"{name} is truncated, or no ETDump: it has only {len(content)} bytes",
            remedy=_COPY_AGAIN,
        )
    identifier = content[8:_HEAD]
    if identifier != IDENTIFIER:
        if identifier.startswith(b"ED") and identifier[2:].isdigit():
            raise _too_new(name, identifier.decode(), IDENTIFIER.decode())
        raise BuildctlError(
            f"{name} is not an ETDump",
            remedy="give the file that the runner wrote to --etdump_path",
        )
    size = _uint(content)[0] + 4
    if size > len(content):
        raise BuildctlError(
            f"{name} is truncated: it has {len(content):,} of its {size:,} bytes",
            remedy=_COPY_AGAIN,
        )
    try:
        return _Reader(content[:size]).blocks(name)
    except struct.error as cause:
        brief = f"{name} is damaged: an offset leads out of the file"
        raise BuildctlError(brief, remedy=_COPY_AGAIN) from cause
    except ValueError as cause:
        raise BuildctlError(f"{name} is damaged: {cause}", remedy=_COPY_AGAIN) from cause


def _too_new(name: str, found: object, known: object) -> BuildctlError:
    return BuildctlError(
        f"{name} has ETDump format {found}, and this buildctl reads {known}",
        remedy="upgrade buildctl",
    )


class _Reader:
    """Walks one dump. A table is given by its position, and a field by its offset in the table."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self.layouts: dict[int, tuple[int, ...]] = {}
        self.names: dict[bytes, str] = {}
        # Offsets may point at the same bytes again and again, which would make a small file
        # endless. So no more is read in all than the file has.
        self.unspent = len(content)

    def blocks(self, name: str) -> list[Block]:
        """Read the whole dump."""
        root = self.follow(4)
        version_at, blocks_at, *_ = self.layout(root)
        version = _uint(self.content, root + version_at)[0] if version_at else 0
        if version > VERSION:
            raise _too_new(name, version, VERSION)
        return [self.block(table) for table in self.tables(root, blocks_at)]

    def block(self, table: int) -> Block:
        """Read a RunData table."""
        name_at, _, _, events_at, *_ = self.layout(table)
        spans = []
        for event in self.tables(table, events_at):
            # An event without this field is an allocation or a debug value.
            profile_at = self.layout(event)[0]
            if profile_at:
                spans.append(self.span(self.follow(event + profile_at)))
        name = self.text(table + name_at) if name_at else ""
        return Block(name, spans)

    def span(self, table: int) -> Span:
        """Read a ProfileEvent table."""
        content = self.content
        name_at, _, instruction_at, number_at, label_at, _, start_at, end_at = self.layout(table)
        instruction = _int(content, table + instruction_at)[0] if instruction_at else -1
        number = _int(content, table + number_at)[0] if number_at else -1
        start = _ulong(content, table + start_at)[0] if start_at else 0
        end = _ulong(content, table + end_at)[0] if end_at else 0
        if label_at or name_at:
            name = self.text(table + (label_at or name_at))
        else:
            name = f"delegate event {number}"
        if end < start:
            if start >> 32:
                raise ValueError("an event ends before it starts")
            end += 1 << 32  # A microcontroller's 32-bit clock has wrapped.
        delegated = bool(label_at) or number != -1
        return Span(name, instruction, delegated, start, end - start)

    def follow(self, position: int) -> int:
        """Return the position that the offset at `position` points to."""
        distance: int = _uint(self.content, position)[0]
        return position + distance

    def layout(self, table: int) -> tuple[int, ...]:
        """Return how far into the table each field stands, with 0 for one that is absent."""
        position = table - _int(self.content, table)[0]
        if position not in self.layouts:
            if position < 0:
                raise struct.error
            (size,) = struct.unpack_from("<H", self.content, position)
            count = min(max(size // 2 - 2, 0), _FIELDS)
            offsets = struct.unpack_from(f"<{count}H", self.content, position + 4)
            self.layouts[position] = offsets + (0,) * (_FIELDS - count)
        return self.layouts[position]

    def tables(self, table: int, field: int) -> Iterator[int]:
        """Yield the position of each table in a vector."""
        if not field:
            return
        vector = self.follow(table + field)
        count = _uint(self.content, vector)[0]
        self.spend(8 * count)
        distances = struct.unpack_from(f"<{count}I", self.content, vector + 4)
        for index, distance in enumerate(distances, 1):
            yield vector + 4 * index + distance

    def text(self, position: int) -> str:
        """Read the string that the offset at `position` points to."""
        start = self.follow(position) + 4
        size = _uint(self.content, start - 4)[0]
        if size > MAX_NAME:
            raise ValueError(f"a name is longer than {MAX_NAME} bytes")
        raw = self.content[start : start + size]
        if len(raw) < size:
            raise struct.error
        if raw not in self.names:
            self.spend(size)
            self.names[raw] = raw.decode(errors="replace")
        return self.names[raw]

    def spend(self, size: int) -> None:
        """Count bytes as read."""
        self.unspent -= size
        if self.unspent < 0:
            raise ValueError("it lists more than it has room for")
