"""Defines what every kind of remote does, and checks each transfer in the same way for all."""

import hashlib
import io
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO

from buildctl.audit.findings import printable
from buildctl.bundle.provenance import MAX_DOCUMENT_BYTES
from buildctl.core import archives, files
from buildctl.core.errors import UsageError
from buildctl.core.events import Task
from buildctl.remotes.index import (
    AttachmentKind,
    Blob,
    CacheEntry,
    CacheRecord,
    DamagedRemoteError,
    IndexRecord,
    WithdrawalRecord,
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
    def upload_bundle(self, record: IndexRecord, bundle: Path, task: Task) -> bool:
        """Upload a bundle without publishing it yet, and tell whether it had to be sent."""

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
    def attach(self, record: IndexRecord, kind: AttachmentKind, content: Content) -> None:
        """Attach a file to a bundle."""

    @abstractmethod
    def list_withdrawals(self) -> list[WithdrawalRecord]:
        """List the marks of all withdrawn bundles."""

    @abstractmethod
    def add_withdrawal(self, withdrawal: WithdrawalRecord) -> None:
        """Mark a bundle as withdrawn."""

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
    def add_cached(
        self, key: str, record: CacheRecord, contents: Mapping[Blob, Content], task: Task
    ) -> None:
        """Upload a record's blobs, and keep the record in place of any that the key had."""

    @abstractmethod
    def list_cached(self) -> list[CacheEntry]:
        """List what the cache holds."""

    @abstractmethod
    def remove_cached(self, references: Iterable[str], blobs: Iterable[Blob]) -> None:
        """Remove keys from the cache, and then the blobs that no other key needs."""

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

    def withdrawn(self) -> dict[str, str]:
        """Return the reason for each withdrawal, fit to be printed, by the bundle's sha256."""
        return {mark.sha256: printable(mark.reason) for mark in self.list_withdrawals()}

    def attestations(self, record: IndexRecord, kind: AttachmentKind) -> Iterator[bytes]:
        """Yield the sound documents of one kind that are attached to a bundle."""
        return self.read_documents(self.list_attachments(record, kind))

    def read_documents(self, blobs: Iterable[Blob]) -> Iterator[bytes]:
        """Yield the content of each blob that is sound and small enough for a document."""
        for blob in blobs:
            content = io.BytesIO()
            if self._read_checked(blob, Task(), content, MAX_DOCUMENT_BYTES):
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

    def _upload(
        self,
        contents: Mapping[Blob, Content],
        task: Task,
        after_sending: Callable[[], object] = lambda: None,
    ) -> bool:
        """See that the remote gives back these very bytes, and tell whether any had to be sent."""
        missing = self._lacking(contents, task)
        if not missing:
            return False
        for _ in range(_TRIES):
            for blob in missing:
                self.write_blob(blob, contents[blob], task)
            after_sending()
            missing = self._lacking(missing, task)
            if not missing:
                return True
        raise DamagedRemoteError(
            f"{self.url} does not give back the bytes that it was sent for {missing[0].name}",
            remedy=f"have its administrator remove sha256:{missing[0].sha256} "
            "and check its storage, then run again",
        )

    def _lacking(self, blobs: Iterable[Blob], task: Task) -> list[Blob]:
        return [blob for blob in blobs if not self._read_checked(blob, task)]

    def _read_checked(
        self, blob: Blob, task: Task, file: IO[bytes] | None = None, limit: int = archives.MAX_BYTES
    ) -> bool:
        """Read a blob, into the file if one is given, and tell whether it has the right digest."""
        if blob.size is not None:
            limit = min(limit, blob.size)

        def consume(chunks: Iterable[bytes]) -> bool:
            digest = hashlib.sha256()
            received = 0
            if file:
                file.seek(0)
                file.truncate()
            for chunk in chunks:
                received += len(chunk)
                if received > limit:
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
