"""This module keeps one project's objects on disk.

blobs/SHA256    These are the files that commands wrote, and the descriptions of their results.
index/KEY       This lists the descriptions of the results of one command on one source.
used/NAME       This lists the results that the last build in a work folder has made or reused.

Every file appears whole or not at all. Builds write here, and buildctl also comes here from
outside the sandbox, so no link is followed.
"""

import hashlib
import os
import re
import stat
from contextlib import suppress

INDEX = "index"
BLOBS = "blobs"
USED = "used"
_MOST_VARIANTS = 8
_DIGEST = re.compile(r"[0-9a-f]{64}")

Result = tuple[str, ...]
"""A result is known by its key, the digest of its description, and those of its files."""


class ObjectStorage:
    """This is the folder of one project's objects."""

    def __init__(self, folder: str) -> None:
        self._folders: dict[str, int] = {}
        for kind in (INDEX, BLOBS, USED):
            # A cache that cannot be opened is an empty one, in which nothing can be kept.
            self._folders[kind] = -1
            with suppress(OSError):
                os.makedirs(f"{folder}/{kind}", exist_ok=True)
                flags = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
                self._folders[kind] = os.open(f"{folder}/{kind}", flags)

    def close(self) -> None:
        """Let go of the folder."""
        for descriptor in self._folders.values():
            with suppress(OSError):
                os.close(descriptor)

    def variants(self, key: str) -> list[str]:
        """Return the digests of the descriptions under a key, the newest first."""
        return _DIGEST.findall(self._read(INDEX, key).decode("latin-1"))[:_MOST_VARIANTS]

    def add_variant(self, key: str, description: str) -> None:
        """List a description under a key."""
        others = [each for each in self.variants(key) if each != description]
        self._write(INDEX, key, "\n".join([description, *others]).encode())

    def has_blob(self, digest: str) -> bool:
        """Tell whether there is a file under a digest, without reading it."""
        return os.access(digest, os.F_OK, dir_fd=self._folders[BLOBS], follow_symlinks=False)

    def blob(self, digest: str) -> bytes | None:
        """Return a file's content, unless it is lost or damaged."""
        content = self._read(BLOBS, digest)
        return content if hashlib.sha256(content).hexdigest() == digest else None

    def add_blob(self, content: bytes) -> str:
        """Keep a file's content, and return its digest."""
        digest = hashlib.sha256(content).hexdigest()
        self.put_blob(digest, content)
        return digest

    def put_blob(self, digest: str, content: bytes) -> None:
        """Keep a file's content whose digest is known."""
        self._write(BLOBS, digest, content)

    def used(self, name: str) -> list[Result]:
        """Return the results that the last build in a work folder has made or reused."""
        return parse_results(self._read(USED, name))

    def set_used(self, name: str, results: list[Result]) -> None:
        """Replace that list."""
        self._write(USED, name, format_results(results))

    def _read(self, kind: str, name: str) -> bytes:
        """Return a file's content, or nothing if it cannot be read."""
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        with suppress(OSError):
            descriptor = os.open(name, flags, dir_fd=self._folders[kind])
            with open(descriptor, "rb", buffering=0) as file:
                if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                    return b""
                # gc removes the files that have not been used for the longest.
                with suppress(OSError):
                    os.utime(descriptor)
                return file.readall()
        return b""

    def _write(self, kind: str, name: str, content: bytes) -> None:
        folder = self._folders[kind]
        partial = f"{name}.{os.urandom(6).hex()}"
        descriptor = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
        try:
            with open(descriptor, "wb") as file:
                file.write(content)
            os.replace(partial, name, src_dir_fd=folder, dst_dir_fd=folder)
        except OSError:
            with suppress(OSError):
                os.unlink(partial, dir_fd=folder)
            raise


def format_results(results: list[Result]) -> bytes:
    """Return a text with a line for each result."""
    return "\n".join(map(" ".join, results)).encode()


def parse_results(text: bytes) -> list[Result]:
    """Return the results in such a text, each once, and leave out any other line."""
    results = []
    for line in text.decode("latin-1").split("\n"):
        digests = tuple(line.split())
        if len(digests) >= 2 and all(map(_DIGEST.fullmatch, digests)):
            results.append(digests)
    return list(dict.fromkeys(results))
