"""This module keeps one project's objects on disk.

`index/KEY` lists the results of one command on one source, each with what it depended on.
`blobs/SHA256` holds the files of those results. Every file appears whole or not at all.
"""

import hashlib
import marshal
import os
from contextlib import suppress
from typing import NamedTuple

from buildctl.builders.object_cache.dependencies import Dependencies

INDEX = "index"
BLOBS = "blobs"
_MOST_VARIANTS = 8


class CachedObject(NamedTuple):
    """This is one result of a command."""

    dependencies: Dependencies
    blobs: dict[str, str]
    """The object and the dependency file stand here by path, with their digests."""
    messages: bytes
    """This is what the compiler printed."""


class ObjectStorage:
    """This is the folder of one project's objects."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        for name in (INDEX, BLOBS):
            os.makedirs(f"{folder}/{name}", exist_ok=True)

    def variants(self, key: str) -> list[CachedObject]:
        """Return the results under a key, the newest first. A damaged list counts as empty."""
        try:
            content = self._read(f"{INDEX}/{key}")
        except OSError:
            return []
        checksum, listed = content[:32], content[32:]
        if hashlib.sha256(listed).digest() != checksum:
            return []
        rows = marshal.loads(listed)
        return [CachedObject(Dependencies(*fields), *rest) for fields, *rest in rows]

    def restore(self, cached: CachedObject) -> bool:
        """Write a result's files, and tell whether all of them were there and sound."""
        for path, digest in cached.blobs.items():
            try:
                content = self._read(f"{BLOBS}/{digest}")
            except OSError:
                return False
            if hashlib.sha256(content).hexdigest() != digest:
                return False
            with suppress(FileNotFoundError):
                os.unlink(path)
            with open(path, "wb") as file:
                file.write(content)
        return True

    def add(self, key: str, dependencies: Dependencies, paths: list[str], messages: bytes) -> None:
        """Keep the files that a command has just written."""
        blobs = {}
        for path in paths:
            with open(path, "rb") as file:
                content = file.read()
            blobs[path] = hashlib.sha256(content).hexdigest()
            self._write(f"{BLOBS}/{blobs[path]}", content)
        variants = [CachedObject(dependencies, blobs, messages), *self.variants(key)]
        rows = [(tuple(each.dependencies), each.blobs, each.messages) for each in variants]
        listed = marshal.dumps(rows[:_MOST_VARIANTS])
        self._write(f"{INDEX}/{key}", hashlib.sha256(listed).digest() + listed)

    def _read(self, name: str) -> bytes:
        with open(f"{self._folder}/{name}", "rb") as file:
            # gc removes the files that have not been used for the longest.
            with suppress(OSError):
                os.utime(file.fileno())
            return file.read()

    def _write(self, name: str, content: bytes) -> None:
        path = f"{self._folder}/{name}"
        partial = f"{path}.{os.urandom(6).hex()}"
        try:
            with open(partial, "wb") as file:
                file.write(content)
            os.replace(partial, path)
        except OSError:
            with suppress(OSError):
                os.unlink(partial)
            raise
