"""Keeps a remote in a folder, which may be on a network file system."""

import os
import stat
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from buildctl.core import files
from buildctl.core.errors import MissingError
from buildctl.core.events import Task
from buildctl.remotes.index import CacheEntry, IndexRecord
from buildctl.remotes.object_store import ABANDONED_SECONDS, ObjectStore, StoredObject
from buildctl.remotes.transfer import Consumer, Content, T, chunks_of


class FolderRemote(ObjectStore):
    """A folder remote is an object store on this machine's file system."""

    def __init__(self, root: Path) -> None:
        super().__init__(str(root))
        self.root = root

    def list_records(self, name: str, version: str) -> list[IndexRecord]:
        """List what is published. A missing folder is an error, since it may not be mounted."""
        self._require_root()
        return super().list_records(name, version)

    def list_cached(self) -> list[CacheEntry]:
        """List what the cache holds. A missing folder is an error here too."""
        self._require_root()
        return super().list_cached()

    def get(self, path: str, consume: Consumer[T]) -> T | None:
        """Stream a file to the consumer, if it is there."""
        file = self.root / path
        if not file.is_file():
            return None
        return consume(chunks_of(file, Task()))

    def put(self, path: str, content: Content, task: Task) -> None:
        """Write a partial file, and rename it into place."""
        target = self.root / path
        _remove_abandoned_files(target.parent)
        with files.replacing(target) as partial:
            _write_durably(partial, chunks_of(content, task))

    def create(self, path: str, content: bytes) -> bool:
        """Write a partial file, and link it into place."""
        target = self.root / path
        partial = target.with_name(f".{os.urandom(6).hex()}.partial")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            _write_durably(partial, [content])
            # Unlike a rename, a link never replaces a file, and it is atomic on NFS too.
            target.hardlink_to(partial)
        except FileExistsError:
            return False
        finally:
            files.remove(partial)
        return True

    def list_objects(self, folder: str) -> list[StoredObject]:
        """List the files below a folder, but for the partial ones."""
        found = []
        for name in files.names(self.root / folder):
            file = self.root / folder / name
            with suppress(FileNotFoundError):
                status = file.stat()
                if stat.S_ISREG(status.st_mode) and not file.name.startswith("."):
                    found.append(StoredObject(f"{folder}/{name}", status.st_size, status.st_mtime))
        return found

    def delete(self, path: str) -> None:
        """Remove a file, if it is there."""
        (self.root / path).unlink(missing_ok=True)

    def _require_root(self) -> None:
        if not self.root.is_dir():
            raise MissingError(
                f"there is no folder {self.root}", remedy="check the path, and that it is mounted"
            )


def _remove_abandoned_files(folder: Path) -> None:
    for partial in folder.glob(".*.partial"):
        with suppress(OSError):
            if time.time() - partial.stat().st_mtime > ABANDONED_SECONDS:
                partial.unlink()


def _write_durably(path: Path, chunks: Iterable[bytes]) -> None:
    with path.open("wb") as file:
        file.writelines(chunks)
        file.flush()
        os.fsync(file.fileno())
