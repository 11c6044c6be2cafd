"""Reads an ETDump, ExecuTorch's profile format, with neither torch nor flatc.

It is a size-prefixed flatbuffer, whose schema is devtools/etdump/etdump_schema_flatcc.fbs in ExecuTorch.
"""

import struct
from collections.abc import Iterator
from pathlib import Path

import msgspec

from buildctl.core.errors import BuildctlError, UsageError

IDENTIFIER = b"ED00"
VERSION = 0
MAX_NAME = 4096
"""In bytes. A dump's size needs no limit of ours: the format ends at 4 GiB, and the work is linear in it."""

_FIELDS = 8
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
    """In nanoseconds, unless a backend's event names another unit."""


class Block(msgspec.Struct, frozen=True):
    """One run of the model, or its loading."""

    name: str
    spans: list[Span]


def read(path: Path) -> list[Block]:
    try:
        with path.open("rb") as file:
            head = file.read(12)
            # A large file of another kind is refused by its head, unread.
            return parse(head + file.read() if head[8:] == IDENTIFIER else head, str(path))
    except OSError as cause:
        raise UsageError(f"cannot read {path}: {cause.strerror}") from cause


def parse(content: bytes, name: str) -> list[Block]:
    again = "copy it from the device again; a runner that crashed or ran out of space leaves part of a dump"
    if len(content) < 12:
        raise BuildctlError(
            f"{name} is truncated, or no ETDump: it has only {len(content)} bytes", remedy=again
        )
    identifier = content[8:12]
    if identifier != IDENTIFIER and identifier.startswith(b"ED") and identifier[2:].isdigit():
        raise _too_new(name, identifier.decode(), IDENTIFIER.decode())
    if identifier != IDENTIFIER:
        raise BuildctlError(
            f"{name} is not an ETDump",
            remedy="give the file that the runner wrote to --etdump_path",
        )
    if (size := _uint(content)[0] + 4) > len(content):
        raise BuildctlError(
            f"{name} is truncated: it has {len(content):,} of its {size:,} bytes", remedy=again
        )
    try:
        return _Reader(content[:size]).blocks(name)
    except (struct.error, ValueError) as cause:
        reason = "an offset leads out of the file" if isinstance(cause, struct.error) else cause
        raise BuildctlError(f"{name} is damaged: {reason}", remedy=again) from cause


def _too_new(name: str, found: object, known: object) -> BuildctlError:
    return BuildctlError(
        f"{name} has ETDump format {found}, and this buildctl reads {known}",
        remedy="upgrade buildctl",
    )


class _Reader:
    def __init__(self, content: bytes) -> None:
        self.content = content
        self.layouts: dict[int, tuple[int, ...]] = {}
        self.names: dict[bytes, str] = {}
        # Offsets may point at the same bytes again and again, which would make a small file endless.
        self.unspent = len(content)

    def blocks(self, name: str) -> list[Block]:
        root = self.follow(4)
        version, runs, *_ = self.layout(root)
        if version and (found := _uint(self.content, root + version)[0]) > VERSION:
            raise _too_new(name, found, VERSION)
        return [self.block(table) for table in self.tables(root, runs)]

    def block(self, table: int) -> Block:
        name, _, _, events, *_ = self.layout(table)
        # An event that has no first field is an allocation or a debug value.
        spans = [
            self.span(self.follow(event + profile))
            for event in self.tables(table, events)
            if (profile := self.layout(event)[0])
        ]
        return Block(self.text(table + name) if name else "", spans)

    def span(self, table: int) -> Span:
        content = self.content
        name_at, _, instruction_at, number_at, label_at, _, start_at, end_at = self.layout(table)
        number = _int(content, table + number_at)[0] if number_at else -1
        text_at = label_at or name_at
        name = self.text(table + text_at) if text_at else f"delegate event {number}"
        start = _ulong(content, table + start_at)[0] if start_at else 0
        end = _ulong(content, table + end_at)[0] if end_at else 0
        if end < start:
            if start >> 32:
                raise ValueError("an event ends before it starts")
            end += 1 << 32  # A microcontroller's 32-bit clock has wrapped.
        instruction = _int(content, table + instruction_at)[0] if instruction_at else -1
        return Span(name, instruction, bool(label_at) or number != -1, start, end - start)

    def follow(self, position: int) -> int:
        distance: int = _uint(self.content, position)[0]
        return position + distance

    def layout(self, table: int) -> tuple[int, ...]:
        """How far into the table each field stands; 0 for one that is absent."""
        position = table - _int(self.content, table)[0]
        if known := self.layouts.get(position):
            return known
        if position < 0:
            raise struct.error
        count = min(max(struct.unpack_from("<H", self.content, position)[0] // 2 - 2, 0), _FIELDS)
        offsets = struct.unpack_from(f"<{count}H", self.content, position + 4) + (0,) * (
            _FIELDS - count
        )
        return self.layouts.setdefault(position, offsets)

    def tables(self, table: int, field: int) -> Iterator[int]:
        if field:
            vector = self.follow(table + field)
            count = _uint(self.content, vector)[0]
            self.spend(8 * count)
            for index, distance in enumerate(
                struct.unpack_from(f"<{count}I", self.content, vector + 4), 1
            ):
                yield vector + 4 * index + distance

    def text(self, position: int) -> str:
        start = self.follow(position) + 4
        size = _uint(self.content, start - 4)[0]
        if size > MAX_NAME:
            raise ValueError(f"a name is longer than {MAX_NAME} bytes")
        raw = self.content[start : start + size]
        if len(raw) < size:
            raise struct.error
        if (name := self.names.get(raw)) is None:
            self.spend(size)
            name = self.names[raw] = raw.decode(errors="replace")
        return name

    def spend(self, size: int) -> None:
        self.unspent -= size
        if self.unspent < 0:
            raise ValueError("it lists more than it has room for")
