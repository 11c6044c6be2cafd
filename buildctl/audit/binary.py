"""Bounds-checked access to files that may be damaged, for the readers of binary formats."""

import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

Data = bytes | mmap.mmap

MAX_NAME = 1024
"""Longer names are cut, so that a damaged file cannot make memory grow beyond its own size."""


class DamagedFileError(Exception):
    """A file is not what its first bytes claim. The message says in what way."""


@contextmanager
def mapped(path: Path) -> Iterator[Data]:
    """Map a file into memory for reading."""
    # mmap refuses an empty file.
    if not path.stat().st_size:
        yield b""
        return
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield data


def require(data: Data, start: int, size: int, what: str) -> None:
    """Raise an error that names `what` unless the data holds the whole range."""
    if size and start + size > len(data):
        raise DamagedFileError(f"it ends at byte {len(data):,}, before the end of {what}")


def piece(data: Data, start: int, size: int, what: str) -> bytes:
    """Return a range of the data, which must be there in full."""
    if not size:
        return b""
    require(data, start, size, what)
    return data[start : start + size]


def text_at(data: Data, start: int, limit: int = MAX_NAME) -> str:
    """Return the NUL-terminated string at an offset."""
    if start >= len(data):
        raise DamagedFileError("a name in it lies beyond its end")
    text = data[start : start + limit].partition(b"\0")[0]
    return text.decode(errors="replace")
