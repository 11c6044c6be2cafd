"""These functions return the SHA-256 of bytes, files and plain data, in lower-case hex."""

import hashlib
from pathlib import Path

from buildctl.core import documents


def of_bytes(content: bytes) -> str:
    """Return the digest of the bytes."""
    return hashlib.sha256(content).hexdigest()


def of_file(path: Path | str) -> str:
    """Return the digest of a file's content."""
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        digest = hashlib.sha256()
        # hashlib.file_digest clears a large buffer for each file, which doubles a scan's time.
        while chunk := file.read(1 << 18):
            digest.update(chunk)
    return digest.hexdigest()


def of_data(value: object) -> str:
    """Return the digest of a value's JSON, in which the order of keys does not matter."""
    return of_bytes(documents.compact(value))
