"""This module keeps answers that are slow to work out from one build of a stage to the next.

An answer holds for as long as the files that it was made from are unchanged and no file is added
or removed, since a new one may hide a header.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import msgspec

from buildctl.builders.batching.runs import FOLDER, ConfiguredBuild
from buildctl.core import digests, files

# CMake's own files get new names in every build.
_PASSING_FILE = re.compile(rf"/(?:CMakeFiles|\.cmake|{re.escape(FOLDER)})/")
_CHECKSUM_LENGTH = 64
_T = TypeVar("_T")


class _Entry(msgspec.Struct, array_like=True):
    digests: dict[bytes, str]
    """Each file that the answer was made from stands here by its path."""
    answer: msgspec.Raw


class KeptAnswers:
    """These are answers by their questions, which must be made of tuples, text and numbers."""

    def __init__(self, build: ConfiguredBuild) -> None:
        self._build = build
        self._used: dict[str, _Entry] = {}
        self._has_news = False

    def get(self, question: object, kind: type[_T]) -> _T | None:
        """Return the last build's answer, if it still holds."""
        entry = self._earlier.get(_key(question))
        if entry is None:
            return None
        for path, digest in entry.digests.items():
            if self._build.files.digest(os.fsdecode(path)) != digest:
                return None
        self._used[_key(question)] = entry
        return msgspec.msgpack.decode(entry.answer, type=kind)

    def put(self, question: object, answer: object, paths: Iterable[str]) -> None:
        """Add an answer that was made from the files with these paths."""
        read = {}
        for path in paths:
            if not os.path.normpath(path).startswith(self._pinned_folders):
                read[os.fsencode(path)] = self._build.files.digest(path)
        self._used[_key(question)] = _Entry(read, msgspec.Raw(msgspec.msgpack.encode(answer)))
        self._has_news = True

    def save(self) -> None:
        """Keep what this build has used. The next one only loses time if that fails."""
        if self._has_news:
            content = msgspec.msgpack.encode(self._used)
            with suppress(OSError):
                files.write(self._file, self._checksum(content) + content)

    @cached_property
    def _earlier(self) -> dict[str, _Entry]:
        with suppress(OSError):
            stored = self._file.read_bytes()
            content = stored[_CHECKSUM_LENGTH:]
            if stored.startswith(self._checksum(content)):
                return msgspec.msgpack.decode(content, type=dict[str, _Entry])
        return {}

    def _checksum(self, content: bytes) -> bytes:
        """Return what tells that a file is sound, and was made in the same surroundings."""
        return digests.of_data([self._surroundings, digests.of_bytes(content)]).encode()

    @cached_property
    def _surroundings(self) -> str:
        workspace = self._build.workspace
        temporary = f"{workspace.root}/tmp/"
        names = []
        for path in self._build.files.paths:
            if not (path.startswith(temporary) or _PASSING_FILE.search(path)):
                names.append(path)
        code = [digests.of_file(path) for path in sorted(Path(__file__).parent.glob("*.py"))]
        environment = [workspace.step.recipe.environment, workspace.step.private_environment]
        return digests.of_data([names, code, environment, workspace.toolchain_digest])

    @cached_property
    def _pinned_folders(self) -> tuple[str, ...]:
        return tuple(f"{folder}/" for folder in self._build.workspace.pinned_folders)

    @cached_property
    def _file(self) -> Path:
        workspace = self._build.workspace
        name = digests.of_data([workspace.step.title, self._build.folder.name])
        return workspace.context.store.use("scans", f"{name}.answers")


def _key(question: object) -> str:
    return digests.of_bytes(ascii(question).encode())
