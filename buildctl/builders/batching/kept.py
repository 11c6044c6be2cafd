"""This module keeps slow results from one build of a stage to the next, in one file."""

from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from buildctl.core import digests, files

_ENTRIES = msgspec.msgpack.Decoder(dict[str, msgspec.Raw])
_CHECKSUM_LENGTH = 64
_T = TypeVar("_T")


class Kept(Generic[_T]):
    """These are results by key. A file that is damaged, or from other code, counts as empty."""

    def __init__(self, file: Path, kind: type[_T]) -> None:
        self._file = file
        self._decoder = msgspec.msgpack.Decoder(kind)
        self._code = [digests.of_file(path) for path in sorted(Path(__file__).parent.glob("*.py"))]
        self._earlier = self._read()
        self._used: dict[str, msgspec.Raw] = {}
        self._has_news = False

    def get(self, key: str) -> _T | None:
        """Return the result under a key, if there is one."""
        entry = self._used.get(key) or self._earlier.get(key)
        if entry is None:
            return None
        self._used[key] = entry
        return self._decoder.decode(entry)

    def put(self, key: str, result: _T) -> None:
        """Add a result."""
        self._used[key] = msgspec.Raw(msgspec.msgpack.encode(result))
        self._has_news = True

    def save(self) -> None:
        """Keep what this build has used. The next one only loses time if that fails."""
        if self._has_news:
            content = msgspec.msgpack.encode(self._used)
            with suppress(OSError):
                files.write(self._file, self._checksum(content) + content)

    def _read(self) -> dict[str, msgspec.Raw]:
        with suppress(OSError):
            stored = self._file.read_bytes()
            content = stored[_CHECKSUM_LENGTH:]
            if stored.startswith(self._checksum(content)):
                return _ENTRIES.decode(content)
        return {}

    def _checksum(self, content: bytes) -> bytes:
        return digests.of_data([self._code, digests.of_bytes(content)]).encode()
