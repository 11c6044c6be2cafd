"""Defines what every kind of remote does, and checks each transfer in the same way for all."""

import hashlib
import io
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from buildctl.bundle.provenance import MAX_DOCUMENT_BYTES
from buildctl.core import files
from buildctl.core.errors import UsageError
from buildctl.core.events import Task
from buildctl.remotes.index import (
    AttachmentKind,
    Blob,
    CacheRecord,
    DamagedRemoteError,
    IndexRecord,
)
from buildctl.remotes.transfer import Consumer, Content, T

# Bytes that arrive wrong twice were not damaged on the way.
_TRIES = 2


class Remote(ABC):
    """A remote holds blobs, an index of published bundles, and a cache of build results."""

    def __init__(self, url: str) -> None:
        self.url = url

    @abstractmethod
    def read_blob(self, blob: Blob, consume: Consumer[T]) -> T | None:
        """Stream a blob to the consumer, unchecked. Return None if the blob is not there."""

    @abstractmethod
    def write_blob(self, blob: Blob, content: Content, task: Task) -> None:
        """Send a blob, unchecked, so that it appears whole or not at all."""

    @abstractmethod
    def list_records(self, name: str, version: str) -> list[IndexRecord]:
        """List what is published. The arguments only save requests, so more may be returned."""

    @abstractmethod
    def find_record(self, record: IndexRecord) -> IndexRecord | None:
        """Return the record that is published under this record's title."""

    @abstractmethod
    def add_record(self, record: IndexRecord) -> None:
        """Publish a record unless its title is taken. Who has the title is known after `finish`."""

    @abstractmethod
    def list_attachments(self, record: IndexRecord, kind: AttachmentKind) -> list[Blob]:
        """List the files of one kind that are attached to a bundle."""

    @abstractmethod
    def attach(self, record: IndexRecord, kind: AttachmentKind, content: bytes) -> None:
        """Attach a file to a bundle."""

    @abstractmethod
    def finish(self) -> None:
        """Bring up to date whatever lists the records and attachments that were added."""

    @abstractmethod
    def location(self, record: IndexRecord) -> str:
        """Return the address at which other tools find the bundle."""

    @abstractmethod
    def find_cached(self, key: str) -> CacheRecord | None:
        """Return the record that the cache keeps under the key."""

    @abstractmethod
    def add_cached(self, key: str, record: CacheRecord) -> None:
        """Keep a record in the cache, in place of any that the key had."""

    def records(self, name: str = "", version: str = "") -> list[IndexRecord]:
        """Return one recipe's records, or all. Given a version, others may be left out."""
        if name and not re.fullmatch(r"\w[\w.+-]*", name):
            raise UsageError(
                f"`{name}` is not a recipe's name",
                remedy="`buildctl published URL` lists the names",
            )
        if "/" in version:
            version = ""
        without_revision = re.sub(r"-r\d+$", "", version)
        found = self.list_records(name, without_revision)
        return [record for record in found if name in ("", record.name)]

    def attestations(self, record: IndexRecord, kind: AttachmentKind) -> Iterator[bytes]:
        """Yield the sound documents of one kind that are attached to a bundle."""
        return self.read_documents(self.list_attachments(record, kind))

    def read_documents(self, blobs: Iterable[Blob]) -> Iterator[bytes]:
        """Yield the content of each blob that is sound and small enough for a document."""
        for blob in blobs:
            content = io.BytesIO()
            if blob.size <= MAX_DOCUMENT_BYTES and self._read_checked(blob, Task(), content):
                yield content.getvalue()

    def download(self, blob: Blob, path: Path, task: Task) -> None:
        """Write a blob to the path, which is left alone unless the right bytes arrive."""
        with files.replacing(path) as partial, partial.open("wb") as file:
            if not self._read_checked(blob, task, file):
                raise DamagedRemoteError(
                    f"{self.url} has lost or damaged {blob.name}",
                    detail=f"it does not give the bytes with sha256 {blob.sha256}",
                    remedy="publishing the same bundle again repairs it",
                )

    def upload(self, blob: Blob, content: Content, task: Task) -> bool:
        """See that the remote gives back these very bytes, and tell whether they had to be sent."""
        if self._read_checked(blob, task):
            return False
        for _ in range(_TRIES):
            self.write_blob(blob, content, task)
            if self._read_checked(blob, task):
                return True
        raise DamagedRemoteError(
            f"{self.url} does not give back the bytes that it was sent for {blob.name}",
            remedy=f"have its administrator remove sha256:{blob.sha256} and check its storage, "
            "then run again",
        )

    def _read_checked(self, blob: Blob, task: Task, file: IO[bytes] | None = None) -> bool:
        """Read a blob, into the file if one is given, and tell whether it has the right digest."""

        def consume(chunks: Iterable[bytes]) -> bool:
            digest = hashlib.sha256()
            received = 0
            if file:
                file.seek(0)
                file.truncate()
            for chunk in chunks:
                received += len(chunk)
                if received > blob.size:
                    return False
                digest.update(chunk)
                if file:
                    file.write(chunk)
                task.update(received, blob.size)
            return digest.hexdigest() == blob.sha256

        for _ in range(_TRIES):
            is_sound = self.read_blob(blob, consume)
            if is_sound is None:
                return False
            if is_sound:
                return True
        return False
