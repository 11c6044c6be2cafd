"""A pack is one file with results of the object cache, in which they travel between machines.

It is a zstd stream of parts, each after its length. The first part lists the results, and the
others are their blobs. A pack names no path, and each blob is stored under its own digest.
"""

from pathlib import Path
from typing import IO

import zstandard

from buildctl.builders.object_cache.storage import (
    ObjectStorage,
    Result,
    format_results,
    parse_results,
)
from buildctl.core import digests

MAX_BYTES = 2 << 30
"""A pack never holds more than this when it is unpacked."""
_MAX_PART_BYTES = 512 << 20
_MAX_RESULTS = 100_000
_MAX_LIST_BYTES = 300 * _MAX_RESULTS
_LENGTH_BYTES = 4
_PRECOMPILED_HEADER_STARTS = (b"gpch", b"CPCH")


def write(storage: ObjectStorage, results: list[Result], path: Path, *, headers: bool) -> None:
    """Pack the results as far as they fit, and precompiled headers only if `headers` is set."""
    results = results[:_MAX_RESULTS]
    room = MAX_BYTES
    with zstandard.ZstdCompressor(level=1, threads=-1).stream_writer(path.open("wb")) as stream:
        _write_part(stream, format_results(results))
        for digest in _blobs_of(results):
            content = storage.blob(digest)
            if content is None or len(content) > min(room, _MAX_PART_BYTES):
                continue
            if headers or not content.startswith(_PRECOMPILED_HEADER_STARTS):
                _write_part(stream, content)
                room -= len(content)


def read(path: Path, storage: ObjectStorage) -> list[Result]:
    """Add a pack's results to the storage, and return them. A damaged pack raises ValueError."""
    try:
        with zstandard.open(path, "rb") as stream:
            results = parse_results(_read_part(stream, _MAX_LIST_BYTES) or b"")
            if not 0 < len(results) <= _MAX_RESULTS:
                raise ValueError("it lists no objects, or too many")
            wanted = set(_blobs_of(results))
            room = MAX_BYTES
            while (content := _read_part(stream, min(room, _MAX_PART_BYTES))) is not None:
                digest = digests.of_bytes(content)
                if digest not in wanted:
                    raise ValueError("it holds a file that it does not list")
                wanted.remove(digest)
                storage.put_blob(digest, content)
                room -= len(content)
    except zstandard.ZstdError as error:
        raise ValueError(str(error)) from error
    for key, description, *files in results:
        if wanted.isdisjoint([description, *files]):
            storage.add_variant(key, description)
    return results


def _blobs_of(results: list[Result]) -> list[str]:
    blobs: list[str] = []
    for result in results:
        blobs += result[1:]
    return list(dict.fromkeys(blobs))


def _write_part(stream: IO[bytes], content: bytes) -> None:
    stream.write(len(content).to_bytes(_LENGTH_BYTES))
    stream.write(content)


def _read_part(stream: IO[bytes], limit: int) -> bytes | None:
    start = stream.read(_LENGTH_BYTES)
    if not start:
        return None
    length = int.from_bytes(start)
    if length > limit:
        raise ValueError("it is too large")
    content = stream.read(length)
    if len(start) < _LENGTH_BYTES or len(content) < length:
        raise ValueError("it is cut off")
    return content
