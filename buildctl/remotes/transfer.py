"""Streams bytes to and from remotes in chunks, so that memory does not grow with a bundle."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from buildctl.core.events import Task
from buildctl.remotes.index import DamagedRemoteError

T = TypeVar("T")
Consumer = Callable[[Iterable[bytes]], T]
"""A consumer reads the chunks of a download. It is called again if the download starts over."""
Content = Path | bytes

CHUNK_BYTES = 1 << 20
_PARALLEL_READS = 10


@dataclass(frozen=True)
class RetryPolicy:
    """A retry policy says how often a request is tried, and how many seconds each try may wait."""

    attempts: int = 4
    connect_timeout: float = 15
    read_timeout: float = 60
    upload_timeout: float = 300
    """A server says nothing while it receives, and may then take a while to store."""

    @property
    def for_reading(self) -> tuple[float, float]:
        """Return the time-outs of an ordinary request, in the form that requests takes."""
        return self.connect_timeout, self.read_timeout

    @property
    def for_uploading(self) -> tuple[float, float]:
        """Return the time-outs of an upload. requests applies the first while it sends."""
        return self.read_timeout, self.upload_timeout


DEFAULT_POLICY = RetryPolicy()


class UploadStream:
    """An upload stream is a request body of known length, which requests can send again."""

    def __init__(self, parts: Sequence[Content], task: Task) -> None:
        self.parts = parts
        self.task = task

    def __len__(self) -> int:
        return sum(map(size_of, self.parts))

    def __iter__(self) -> Iterator[bytes]:
        for part in self.parts:
            yield from chunks_of(part, self.task)


def size_of(content: Content) -> int:
    """Return the number of bytes in the content."""
    if isinstance(content, bytes):
        return len(content)
    return content.stat().st_size


def chunks_of(content: Content, task: Task) -> Iterator[bytes]:
    """Yield the content piece by piece, and report the progress through a file."""
    if isinstance(content, bytes):
        yield content
        return
    size = size_of(content)
    with content.open("rb") as file:
        for chunk in iter(partial(file.read, CHUNK_BYTES), b""):
            yield chunk
            task.update(file.tell(), size)


def join_chunks(chunks: Iterable[bytes], *, limit: int, place: str) -> bytes:
    """Return the whole of a download, which must not have more bytes than the limit."""
    content = bytearray()
    for chunk in chunks:
        content += chunk
        if len(content) > limit:
            raise DamagedRemoteError(
                f"{place} is larger than {limit >> 20} MiB", remedy="check the address"
            )
    return bytes(content)


def read_all(read: Callable[[str], T | None], names: Sequence[str]) -> dict[str, T]:
    """Do many small reads at once, and return by name the results of those that found something."""
    with thread_pool(_PARALLEL_READS) as pool:
        results = zip(names, pool.map(read, names), strict=True)
        return {name: result for name, result in results if result is not None}


@contextmanager
def thread_pool(size: int) -> Iterator[ThreadPoolExecutor]:
    """Yield a pool that is not waited for after an error or Ctrl-C, since a thread may be stuck."""
    pool = ThreadPoolExecutor(size)
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
