"""A remote that is a folder, perhaps on a network file system."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from buildctl.core import files
from buildctl.core.errors import MissingError
from buildctl.core.events import Task
from buildctl.remotes.index import Entry
from buildctl.remotes.objects import Objects
from buildctl.remotes.remote import Consumer, Content, T, chunks_of

_ABANDONED = 3600
"""Seconds after which a partial file that has not grown belongs to a publisher that was killed."""


class Folder(Objects):
    def __init__(self, root: Path) -> None:
        super().__init__(str(root))
        self.root = root

    def entries(self, name: str = "", version: str = "") -> list[Entry]:
        if not self.root.is_dir():
            raise MissingError(
                f"there is no folder {self.root}", remedy="check the path, and that it is mounted"
            )
        return super().entries(name, version)

    def get(self, path: str, consume: Consumer[T]) -> T | None:
        return (
            consume(chunks_of(self.root / path, Task())) if (self.root / path).is_file() else None
        )

    def put(self, path: str, content: Content, task: Task) -> None:
        target = self.root / path
        for left in target.parent.glob(".*.partial"):
            with suppress(OSError):
                if left.stat().st_mtime < time.time() - _ABANDONED:
                    left.unlink()
        with files.replacing(target) as partial:
            _write(partial, chunks_of(content, task))

    def create(self, path: str, content: bytes) -> bool:
        target = self.root / path
        partial = target.with_name(f".{os.urandom(6).hex()}.partial")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            _write(partial, [content])
            # Unlike a rename, a link never replaces, and it is atomic on NFS too.
            target.hardlink_to(partial)
        except FileExistsError:
            return False
        finally:
            files.remove(partial)
        return True

    def sizes(self, folder: str) -> dict[str, int]:
        found = [
            path
            for path in files.walk(self.root / folder)
            if not path.name.startswith(".") and path.is_file()
        ]
        return {path.relative_to(self.root).as_posix(): path.stat().st_size for path in found}


def _write(path: Path, chunks: Iterable[bytes]) -> None:
    with path.open("wb") as file:
        file.writelines(chunks)
        file.flush()
        os.fsync(file.fileno())
