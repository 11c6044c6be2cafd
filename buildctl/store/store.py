"""The store's entries appear whole or not at all.

Each is made once however many ask for it, and none is removed while it is in use.
"""

import fcntl
import os
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import count
from pathlib import Path

from buildctl.core import digests, files
from buildctl.core.errors import BuildctlError, UsageError
from buildctl.core.events import Reporter

KINDS = (
    *("checkouts", "conan", "conda", "containers", "debugging", "downloads", "git", "history"),
    *("index", "logs", "objects", "qemu-root", "reproduced", "results", "scans", "sdks", "shared"),
    *("sources", "tmp", "unpacked", "wheels", "work"),
)
"""gc may remove the entries in these folders."""
_SILENT_TRIES = 40


def default_root() -> Path:
    """Return the folder that the user has chosen for the store, or else the usual one."""
    home = os.environ.get("BUILDCTL_HOME")
    if home:
        return files.expand_home(home)
    import platformdirs

    return platformdirs.user_cache_path("buildctl")


class Store:
    """Each entry is `ROOT/KIND/NAME`, a file or a folder; its modification time is its last use."""

    def __init__(self, root: Path | None = None, reporter: Reporter | None = None) -> None:
        self.root = (root or default_root()).resolve()
        self._reporter = reporter or Reporter()
        self._held: set[Path] = set()

    def use(self, kind: str, name: str) -> Path:
        """Return an entry's path, whether it exists or not, and keep gc from it until `close`."""
        while not _lock(self._uses, f"use {kind}/{name}", fcntl.F_RDLCK):
            time.sleep(0.05)
        path = self.root / kind / name
        with suppress(OSError):
            os.utime(path)
        return path

    @contextmanager
    def exclusive(self, kind: str, name: str) -> Iterator[Path]:
        """Use an entry, with every other thread and process that asks for the same kept waiting."""
        path = self.use(kind, name)
        with self._lock_file() as descriptor:
            for tries in count():
                if _lock(descriptor, f"make {kind}/{name}", fcntl.F_WRLCK):
                    break
                if tries == _SILENT_TRIES and path not in self._held:
                    self._reporter.note(f"waiting for another buildctl, which is using {path}")
                time.sleep(0.05)
            path.parent.mkdir(exist_ok=True)
            self._held.add(path)
            try:
                yield path
            finally:
                self._held.discard(path)

    def ensure(
        self,
        kind: str,
        name: str,
        make: Callable[[Path], object],
        sound: Callable[[Path], bool] = Path.exists,
    ) -> Path:
        """Return an entry. If it is missing or not sound, `make` creates it at a path given."""
        with self.exclusive(kind, name) as path:
            if not (path.exists() and sound(path)):
                with self.scratch() as scratch:
                    make(scratch / name)
                    self.discard(path)
                    (scratch / name).rename(path)
            return path

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """Yield an empty folder in the store. It is removed afterwards, or by gc after a crash."""
        path = self.use("tmp", os.urandom(8).hex())
        path.mkdir(parents=True)
        try:
            yield path
        finally:
            files.remove(path)

    def discard(self, path: Path) -> None:
        """Remove an entry in one step, so that no crash leaves a part of it under its name."""
        if path.exists():
            with self.scratch() as scratch:
                path.rename(scratch / "discarded")

    def discard_unused(self, kind: str, name: str) -> bool:
        """Remove an entry unless some call is using it, and tell whether it is gone."""
        with self._lock_file() as descriptor:
            if not _lock(descriptor, f"use {kind}/{name}", fcntl.F_WRLCK):
                return False
            # Making a scratch folder may fail on a full disk, which is when gc is needed most.
            doomed = self.root / "tmp" / os.urandom(8).hex()
            doomed.parent.mkdir(exist_ok=True)
            with suppress(FileNotFoundError):
                (self.root / kind / name).rename(doomed)
                files.remove(doomed)
            return True

    def close(self) -> None:
        """Let gc have the entries that this store has used."""
        if "_uses" in vars(self):
            os.close(vars(self).pop("_uses"))

    @cached_property
    def _uses(self) -> int:
        return self._open()

    @contextmanager
    def _lock_file(self) -> Iterator[int]:
        descriptor = self._open()
        try:
            yield descriptor
        finally:
            os.close(descriptor)

    def _refuse_foreign(self) -> None:
        """Refuse a folder with the user's own work/ or downloads/, which gc would empty."""
        locks = self.root / "locks"
        taken = {path.name for path in self.root.iterdir()} & set(KINDS)
        # The locks are looked for last, since another call may be making the store just now.
        if taken and not locks.exists():
            raise UsageError(
                f"{self.root} is not a store, and has a `{min(taken)}` of its own",
                remedy="set BUILDCTL_HOME to a new folder",
            )

    def _open(self) -> int:
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            self._refuse_foreign()
            return os.open(self.root / "locks", os.O_RDWR | os.O_CREAT, 0o666)
        except OSError as cause:
            raise BuildctlError(
                f"cannot write to the store {self.root}: {cause.strerror}",
                remedy="set BUILDCTL_HOME to a folder that you can write to",
            ) from cause


def _lock(descriptor: int, name: str, mode: int) -> bool:
    """Try to take the lock of this name, and tell whether that worked.

    One byte of one file stands for each name, so a thousand locks take one descriptor and leave no
    files behind. Locks of this kind belong to the descriptor, so they work between threads too.
    """
    offset = int(digests.of_bytes(name.encode())[:15], 16)
    try:
        fcntl.fcntl(
            descriptor, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", mode, os.SEEK_SET, offset, 1, 0)
        )
    except (BlockingIOError, PermissionError):
        return False
    return True
