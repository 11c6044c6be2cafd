"""Lays out a remote as files with paths, which is how a folder and a bucket hold it.

index/NAME/TITLE.json               A bundle is published once this record exists.
bundles/SHA256/TITLE.tar.zst        This is the bundle.
bundles/SHA256/DIGEST.KIND.json     These are its provenance, SBOM and signatures.
cache/keys/KEY.json                 This record names a result of the shared cache.
cache/results/SHA256.tar.zst        This is the result.
"""

import re
from abc import abstractmethod
from dataclasses import dataclass
from functools import partial

from buildctl.core import digests, documents
from buildctl.core.events import Task
from buildctl.remotes import index, transfer
from buildctl.remotes.index import (
    AttachmentKind,
    Blob,
    CacheRecord,
    DamagedRemoteError,
    IndexRecord,
    R,
)
from buildctl.remotes.remote import Remote
from buildctl.remotes.transfer import Consumer, Content, T

_RECORD_PATH = re.compile(r"index/[^/]+/\w[^/]*\.json")


@dataclass(frozen=True)
class StoredObject:
    """A stored object is one file in the listing of an object store."""

    path: str
    size: int


class ObjectStore(Remote):
    """An object store is a remote that needs only to read, write and list files by path."""

    @abstractmethod
    def get(self, path: str, consume: Consumer[T]) -> T | None:
        """Stream a file to the consumer. Return None if the file is not there."""

    @abstractmethod
    def put(self, path: str, content: Content, task: Task) -> None:
        """Write a file in one step, in place of any that is there."""

    @abstractmethod
    def create(self, path: str, content: bytes) -> bool:
        """Write a file in one step if there is none, and tell whether that was so."""

    @abstractmethod
    def list_objects(self, folder: str) -> list[StoredObject]:
        """List the files below a folder, at any depth."""

    def read_blob(self, blob: Blob, consume: Consumer[T]) -> T | None:
        """Stream the file at the blob's path."""
        return self.get(blob.path, consume)

    def write_blob(self, blob: Blob, content: Content, task: Task) -> None:
        """Write the file at the blob's path."""
        self.put(blob.path, content, task)

    def list_records(self, name: str, version: str) -> list[IndexRecord]:
        """Read the records in `index/` whose file names start with the name and version."""
        prefix = f"index/{name}/{name}-{version}" if name else "index/"
        folder = prefix.rpartition("/")[0]
        paths = [path for path in self._paths(folder) if path.startswith(prefix)]
        record_paths = list(filter(_RECORD_PATH.fullmatch, paths))
        return list(transfer.read_all(self._read_index_record, record_paths).values())

    def find_record(self, record: IndexRecord) -> IndexRecord | None:
        """Read the file that has the record's title."""
        return self._read_index_record(_path_of(record))

    def add_record(self, record: IndexRecord) -> None:
        """Create the record's file, which only one of several publishers can."""
        path = _path_of(record)
        content = documents.pretty(record)
        if self._read(path) is None and self.create(path, content):
            # Not every server checks what it receives, and a damaged record would block the title.
            self._upload_document(path, content)

    def list_attachments(self, record: IndexRecord, kind: AttachmentKind) -> list[Blob]:
        """List the files beside the bundle whose names are a digest and this kind."""
        folder = f"bundles/{record.sha256}"
        blobs = []
        for stored in self.list_objects(folder):
            match = re.fullmatch(rf"{folder}/([0-9a-f]{{64}})\.{kind}\.json", stored.path)
            if match:
                blobs.append(Blob(stored.path, match[1], stored.size))
        return sorted(blobs, key=lambda blob: blob.path)

    def attach(self, record: IndexRecord, kind: AttachmentKind, content: bytes) -> None:
        """Put a file beside the bundle, named by its digest and kind."""
        path = f"bundles/{record.sha256}/{digests.of_bytes(content)}.{kind}.json"
        self._upload_document(path, content)

    def finish(self) -> None:
        """Do nothing, since the files are listed as soon as they are written."""

    def location(self, record: IndexRecord) -> str:
        """Return the URL of the bundle's file."""
        return f"{self.url}/{record.blob.path}"

    def find_cached(self, key: str) -> CacheRecord | None:
        """Read the key's file."""
        return self._read_record(f"cache/keys/{key}.json", CacheRecord)

    def add_cached(self, key: str, record: CacheRecord) -> None:
        """Write the key's file."""
        self.put(f"cache/keys/{key}.json", documents.pretty(record), Task())

    def _paths(self, folder: str) -> list[str]:
        return sorted(stored.path for stored in self.list_objects(folder))

    def _upload_document(self, path: str, content: bytes) -> None:
        self.upload(Blob.of(content, path), content, Task())

    def _read_index_record(self, path: str) -> IndexRecord | None:
        record = self._read_record(path, IndexRecord)
        if record and _path_of(record) != path:
            raise DamagedRemoteError(
                f"the index record {self.url}/{path} is damaged: it describes {record.title}",
                remedy="remove it, and publish that bundle again",
            )
        return record

    def _read_record(self, path: str, kind: type[R]) -> R | None:
        content = self._read(path)
        if content is None:
            return None
        return index.decode(content, kind, f"{self.url}/{path}")

    def _read(self, path: str, limit: int = index.MAX_RECORD_BYTES) -> bytes | None:
        join = partial(transfer.join_chunks, limit=limit, place=f"{self.url}/{path}")
        return self.get(path, join)


def _path_of(record: IndexRecord) -> str:
    return f"index/{record.name}/{record.title}.json"
