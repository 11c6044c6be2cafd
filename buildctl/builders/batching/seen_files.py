"""This module reads the files of a configured build, under the paths that the build sees."""

import os
import stat
from contextlib import suppress
from functools import cache, cached_property

from buildctl.core import digests, files
from buildctl.isolation.world import World


class SeenFiles:
    """This follows links as the build would. It is asked so often that it avoids pathlib."""

    def __init__(self, world: World) -> None:
        self._world = world
        self.resolve = cache(self._resolve)
        self.digest = cache(self._digest)
        self._find = cache(self._find_file)

    @cached_property
    def paths(self) -> list[str]:
        """Return the path of every file in the work folder."""
        root = f"{self._world.root}/"
        return [root + name for name in files.names(self._world.folder)]

    def has(self, path: str) -> bool:
        """Tell whether the build has a file at the path."""
        return bool(self._find(path))

    def has_folder(self, path: str) -> bool:
        """Tell whether the build has a folder at the path."""
        return os.path.isdir(self.resolve(path))  # noqa: PTH112

    def size(self, path: str) -> int:
        """Return the size of a file, or 0 if there is none."""
        return os.path.getsize(self._find(path)) if self.has(path) else 0  # noqa: PTH202

    def read(self, path: str) -> bytes:
        """Return a file's content, or nothing if it cannot be read."""
        with suppress(OSError), open(self._find(path), "rb", buffering=0) as file:  # noqa: PTH123
            return file.read()
        return b""

    def _digest(self, path: str) -> str:
        return digests.of_bytes(self.read(path))

    def _resolve(self, path: str) -> str:
        """Return where this machine has a path, or nothing if the sandbox would hide it."""
        return str(self._world.follow(self._world.real(path)) or "")

    def _find_file(self, path: str) -> str:
        folder, _, name = path.rpartition("/")
        real_folder = self.resolve(folder)
        if not real_folder:
            return ""
        real = f"{real_folder}/{name}"
        try:
            mode = os.lstat(real).st_mode
            if stat.S_ISLNK(mode):
                real = self.resolve(path)
                mode = os.lstat(real).st_mode
        except (OSError, ValueError):
            return ""
        return real if stat.S_ISREG(mode) else ""
