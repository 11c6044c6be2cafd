"""A small reader of flatbuffers, in which a field is asked for by its number in the schema.

A damaged buffer makes it raise one of the exceptions in `DAMAGE`.
"""

import struct
from dataclasses import dataclass

DAMAGE = (struct.error, LookupError, ValueError)


@dataclass(frozen=True)
class Table:
    """One table of a flatbuffer. A union takes two fields: its kind, and then its table."""

    content: memoryview
    position: int

    @classmethod
    def root(cls, content: memoryview) -> "Table":
        """Return the table that a flatbuffer starts with."""
        return cls(content, _read(content, "I", 0))

    def number(self, field: int, code: str) -> int:
        """Return an integer field, whose type is given by its code in `struct`."""
        position = self._locate(field)
        return _read(self.content, code, position) if position else 0

    def table(self, field: int) -> "Table":
        """Return a field that is a table, and must be there."""
        position = self._locate(field)
        if not position:
            raise ValueError("a table is missing")
        return Table(self.content, self._follow(position))

    def numbers(self, field: int, code: str) -> tuple[int, ...]:
        """Return a vector of integers."""
        start, count = self._vector(field)
        return struct.unpack_from(f"<{count}{code}", self.content, start)

    def tables(self, field: int) -> list["Table"]:
        """Return a vector of tables."""
        start, _ = self._vector(field)
        distances = enumerate(self.numbers(field, "I"))
        return [Table(self.content, start + 4 * index + distance) for index, distance in distances]

    def data(self, field: int) -> memoryview:
        """Return a vector of bytes, without copying it."""
        start, count = self._vector(field)
        return self.content[start : start + count]

    def text(self, field: int) -> str:
        """Return a string."""
        return bytes(self.data(field)).decode(errors="replace")

    def _locate(self, field: int) -> int:
        """Return the field's position, or 0 if it is absent."""
        layout = self.position - _read(self.content, "i", self.position)
        entry = 4 + 2 * field
        if entry >= _read(self.content, "H", layout):
            return 0
        offset = _read(self.content, "H", layout + entry)
        return offset and self.position + offset

    def _follow(self, position: int) -> int:
        return position + _read(self.content, "I", position)

    def _vector(self, field: int) -> tuple[int, int]:
        """Return the position of a vector's first element, and its length."""
        position = self._locate(field)
        if not position:
            return 0, 0
        start = self._follow(position)
        return start + 4, _read(self.content, "I", start)


def _read(content: memoryview, code: str, position: int) -> int:
    value: int = struct.unpack_from(f"<{code}", content, position)[0]
    return value
