"""Lays out a remote as files with paths, which is how a folder and a bucket hold it.

index/NAME/TITLE.json               A bundle is published once this record exists.
bundles/SHA256/TITLE.tar.zst        This is the bundle.
bundles/SHA256/DIGEST.KIND.json     These are its provenance, SBOM and signatures.
bundles/SHA256/DIGEST.debug.tzst    This is its debug file.
withdrawn/SHA256.json               This marks it as withdrawn.
buildctl-listing.json               This lists all the above, for a web server that cannot.
cache/keys/KEY.json                 This record names a result of the shared cache.
cache/results/                      These are the results and their debug files.
"""

import re
import time
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from buildctl.core import documents
from buildctl.core.documents import Record
from buildctl.core.errors import BuildctlError
from buildctl.core.events import Task
from buildctl.remotes import index, transfer
from buildctl.remotes.index import (
    AttachmentKind,
    Blob,
    CacheEntry,
    CacheRecord,
    DamagedRemoteError,
    IndexRecord,
    R,
    WithdrawalRecord,
)
from buildctl.remotes.remote import Remote
from buildctl.remotes.transfer import Consumer, Content, T

LISTING = "buildctl-listing.json"
MAX_LISTING_BYTES = 256 << 20
ABANDONED_SECONDS = 3600
"""A file that is still unfinished after this long belongs to a writer that was killed."""
_LISTED_FOLDERS = ("bundles", "index", "withdrawn")
_MAX_ROUNDS = 20
_WITHDRAWAL_PATH = re.compile(r"withdrawn/[0-9a-f]{64}\.json")
_RECORD_PATH = re.compile(r"index/[^/]+/\w[^/]*\.json")


@dataclass(frozen=True)
class StoredObject:
    """A stored object is one file in the listing of an object store."""

    path: str
    size: int | None = None
    modified_at: float = 0


class FileListing(Record, frozen=True):
    """A file listing has the path of everything that is published."""

    format: int
    paths: list[str]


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

    @abstractmethod
    def delete(self, path: str) -> None:
        """Remove a file, if it is there."""

    def read_blob(self, blob: Blob, consume: Consumer[T]) -> T | None:
        """Stream the file at the blob's path."""
        return self.get(blob.path, consume)

    def write_blob(self, blob: Blob, content: Content, task: Task) -> None:
        """Write the file at the blob's path."""
        self.put(blob.path, content, task)

    def upload_bundle(self, record: IndexRecord, bundle: Path, task: Task) -> bool:
        """Upload the bundle's file, which nobody finds before it has a record."""
        return self._upload({record.blob: bundle}, task)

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
        suffix = re.escape(index.attachment_suffix(kind))
        blobs = []
        for stored in self.list_objects(folder):
            match = re.fullmatch(rf"{folder}/([0-9a-f]{{64}}){suffix}", stored.path)
            if match:
                blobs.append(Blob(stored.path, match[1], stored.size))
        return sorted(blobs, key=lambda blob: blob.path)

    def attach(self, record: IndexRecord, kind: AttachmentKind, content: Content) -> None:
        """Put a file beside the bundle, named by its digest and kind."""
        blob = Blob.of(content)
        path = f"bundles/{record.sha256}/{blob.sha256}{index.attachment_suffix(kind)}"
        self._upload({replace(blob, path=path): content}, Task())

    def list_withdrawals(self) -> list[WithdrawalRecord]:
        """Read the records in `withdrawn/`."""
        paths = list(filter(_WITHDRAWAL_PATH.fullmatch, self._paths("withdrawn")))
        read = partial(self._read_record, kind=WithdrawalRecord)
        return list(transfer.read_all(read, paths).values())

    def add_withdrawal(self, withdrawal: WithdrawalRecord) -> None:
        """Write a record in `withdrawn/`."""
        self._upload_document(f"withdrawn/{withdrawal.sha256}.json", documents.pretty(withdrawal))

    def finish(self) -> None:
        """Write the listing until it is found complete, so that the last writer omits nothing."""
        for _ in range(_MAX_ROUNDS):
            paths = []
            for folder in _LISTED_FOLDERS:
                paths += self._paths(folder)
            listing = documents.pretty(FileListing(index.FORMAT, paths))
            if self._read(LISTING, MAX_LISTING_BYTES) == listing:
                return
            self.put(LISTING, listing, Task())
        raise BuildctlError(f"{self.url}/{LISTING} keeps changing", remedy="run the command again")

    def location(self, record: IndexRecord) -> str:
        """Return the URL of the bundle's file."""
        return f"{self.url}/{record.blob.path}"

    def find_cached(self, key: str) -> CacheRecord | None:
        """Read the key's file."""
        return self._read_record(f"cache/keys/{key}.json", CacheRecord)

    def add_cached(
        self, key: str, record: CacheRecord, contents: Mapping[Blob, Content], task: Task
    ) -> None:
        """Upload the result, and then write the key's file."""
        self._upload(contents, task)
        self.put(f"cache/keys/{key}.json", documents.pretty(record), Task())

    def list_cached(self) -> list[CacheEntry]:
        """List the keys by the times of their files, and the results that were left without one."""
        results = self.list_objects("cache/results")
        keys = {stored.path: stored for stored in self.list_objects("cache/keys")}
        entries = []
        named_paths: set[str] = set()
        for path, blobs in transfer.read_all(self._blobs_of_key, list(keys)).items():
            entries.append(CacheEntry(path, keys[path].modified_at, blobs))
            named_paths.update(blob.path for blob in blobs)
        for stored in results:
            # A result is written before its key, so a new one may be about to get it.
            is_old = time.time() - stored.modified_at > ABANDONED_SECONDS
            if is_old and stored.path not in named_paths:
                orphan = Blob(stored.path, "", stored.size)
                entries.append(CacheEntry("", stored.modified_at, [orphan]))
        return entries

    def remove_cached(self, references: Iterable[str], blobs: Iterable[Blob]) -> None:
        """Delete the keys' files before the results, so that no key leads to nothing."""
        for path in references:
            self.delete(path)
        for blob in blobs:
            self.delete(blob.path)

    def _blobs_of_key(self, path: str) -> list[Blob]:
        try:
            record = self._read_record(path, CacheRecord)
        except DamagedRemoteError:
            return []
        return record.blobs if record else []

    def _paths(self, folder: str) -> list[str]:
        return sorted(stored.path for stored in self.list_objects(folder))

    def _upload_document(self, path: str, content: bytes) -> None:
        self._upload({Blob.of(content, path): content}, Task())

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
