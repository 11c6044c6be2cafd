"""What every kind of remote does, and the checks on each transfer, which are the same for all."""

import hashlib
import io
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, TypeVar

from buildctl.bundle.provenance import MAX_BYTES
from buildctl.core import digests, files
from buildctl.core.errors import UsageError
from buildctl.core.events import Task
from buildctl.remotes.index import Blob, Damaged, Entry, Kind, Pointer

T = TypeVar("T")
Consumer = Callable[[Iterable[bytes]], T]
Content = Path | bytes
CHUNK = 1 << 20
_TRIES = 2
"""Bytes that arrive wrong twice were not damaged on the way."""


@dataclass(frozen=True)
class Patience:
    attempts: int = 4
    connect: float = 15
    silence: float = 60
    upload_silence: float = 300
    """A server says nothing while it receives, and may then take a while to store."""


class Remote(ABC):
    def __init__(self, url: str) -> None:
        self.url = url

    @abstractmethod
    def receive(self, blob: Blob, consume: Consumer[T]) -> T | None:
        """Stream a blob, from its start again after each failure that may pass. None if it is not there."""

    @abstractmethod
    def send(self, blob: Blob, content: Content, task: Task) -> None:
        """Upload a blob, so that it appears whole or not at all."""

    @abstractmethod
    def entries(self, name: str = "", version: str = "") -> list[Entry]:
        """What is published. The arguments save requests; more may be returned than they ask for."""

    @abstractmethod
    def find(self, entry: Entry) -> Entry | None:
        """What is published under this entry's title."""

    @abstractmethod
    def record(self, entry: Entry) -> None:
        """Publish the entry, unless its title is taken. After `settle`, `find` tells who has the title."""

    @abstractmethod
    def attached(self, entry: Entry, kind: Kind) -> list[Blob]: ...

    @abstractmethod
    def attach(self, entry: Entry, kind: Kind, content: bytes) -> None: ...

    @abstractmethod
    def recall(self, key: str) -> Pointer | None: ...

    @abstractmethod
    def remember(self, key: str, pointer: Pointer) -> None: ...

    @abstractmethod
    def location(self, entry: Entry) -> str:
        """Where other tools find the bundle."""

    def settle(self) -> None:  # noqa: B027
        """Finish what was recorded and attached."""

    def named(self, name: str = "", version: str = "") -> list[Entry]:
        """One recipe's bundles, or all. With a version, it may leave out the others."""
        if name and not re.fullmatch(r"\w[\w.+-]*", name):
            raise UsageError(
                f"`{name}` is not a recipe's name",
                remedy="`buildctl published URL` lists the names",
            )
        found = self.entries(name, re.sub(r"-r\d+$", "", version) if "/" not in version else "")
        return [entry for entry in found if name in ("", entry.name)]

    def attestations(self, entry: Entry, kind: Kind) -> Iterator[bytes]:
        return self.documents(self.attached(entry, kind))

    def download(self, blob: Blob, path: Path, task: Task) -> None:
        """Write the blob to `path`, which is left alone unless the right bytes arrive."""
        with files.replacing(path) as partial_path, partial_path.open("wb") as file:
            if not self._copy(blob, file, task):
                raise Damaged(
                    f"{self.url} has lost or damaged {blob.path.rpartition('/')[2]}",
                    detail=f"it does not give the bytes with sha256 {blob.sha256}",
                    remedy="publishing the same bundle again repairs it",
                )

    def documents(self, blobs: Iterable[Blob]) -> Iterator[bytes]:
        """The content of those that are sound."""
        for blob in blobs:
            if blob.size <= MAX_BYTES and self._copy(blob, content := io.BytesIO(), Task()):
                yield content.getvalue()

    def upload(self, blob: Blob, content: Content, task: Task) -> bool:
        """See that the remote gives back these very bytes, and say whether they had to be sent."""
        if self._copy(blob, None, task):
            return False
        for _ in range(_TRIES):
            self.send(blob, content, task)
            if self._copy(blob, None, task):
                return True
        raise Damaged(
            f"{self.url} does not give back the bytes that it was sent for {blob.path.rpartition('/')[2]}",
            remedy=f"have its administrator remove sha256:{blob.sha256} and check its storage, then run again",
        )

    def _copy(self, blob: Blob, file: IO[bytes] | None, task: Task) -> bool:
        def consume(chunks: Iterable[bytes]) -> bool:
            digest, done = hashlib.sha256(), 0
            if file:
                file.seek(0)
                file.truncate()
            for chunk in chunks:
                if (done := done + len(chunk)) > blob.size:
                    return False
                digest.update(chunk)
                if file:
                    file.write(chunk)
                task.update(done, blob.size)
            return digest.hexdigest() == blob.sha256

        for _ in range(_TRIES):
            if (sound := self.receive(blob, consume)) is not False:
                return bool(sound)
        return False


class Body:
    """A stream of known length, which requests sends with a Content-Length, and can send again."""

    def __init__(self, parts: Sequence[Content], task: Task) -> None:
        self.parts, self.task = parts, task
        self.len = sum(
            len(part) if isinstance(part, bytes) else part.stat().st_size for part in parts
        )

    def __iter__(self) -> Iterator[bytes]:
        return (chunk for part in self.parts for chunk in chunks_of(part, self.task))


def blob_of(content: bytes, path: str) -> Blob:
    return Blob(path, digests.of_bytes(content), len(content))


def chunks_of(content: Content, task: Task) -> Iterator[bytes]:
    if isinstance(content, bytes):
        yield content
        return
    size = content.stat().st_size
    with content.open("rb") as file:
        for chunk in iter(partial(file.read, CHUNK), b""):
            yield chunk
            task.update(file.tell(), size)


def gather(chunks: Iterable[bytes], limit: int, place: str) -> bytes:
    content = bytearray()
    for chunk in chunks:
        content += chunk
        if len(content) > limit:
            raise Damaged(f"{place} is larger than {limit >> 20} MiB", remedy="check the address")
    return bytes(content)


def read_all(read: Callable[[str], T | None], names: Iterable[str]) -> Mapping[str, T]:
    """Many small reads at once, without those that find nothing."""
    with threads(10) as pool:
        return {
            name: found
            for name, found in pool.map(lambda name: (name, read(name)), names)
            if found is not None
        }


@contextmanager
def threads(count: int) -> Iterator[ThreadPoolExecutor]:
    """A pool that is not waited for after an error or Ctrl-C: one of its threads may be stalled."""
    pool = ThreadPoolExecutor(count)
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
