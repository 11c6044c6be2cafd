"""This command frees space in the store.

What a running call uses is never removed, and all else can be made or fetched again.
"""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from buildctl.core.documents import Record
from buildctl.store.context import Context, opened
from buildctl.store.store import KINDS, Store

DAY = 86400.0


class Collected(Record, frozen=True):
    """This says how many entries were removed, and how many bytes were freed and kept."""

    removed: int
    freed: int
    kept: int


class _Entry(NamedTuple):
    last_used: float
    kind: str
    name: str
    size: int


def gc(
    *,
    max_size: int | None = None,
    older_than: float = 30 * DAY,
    dry_run: bool = False,
    context: Context | None = None,
) -> Collected:
    """Remove what was not used for so many seconds, and then the oldest until the size fits."""
    with opened(context) as context:
        now = time.time()
        freed = removed = 0
        if not dry_run:
            freed = _remove_old_objects(context.store, now - older_than)
        entries = _entries(context.store)
        kept = sum(entry.size for entry in entries)
        for entry in sorted(entries):
            age = now - entry.last_used
            is_too_much = max_size is not None and kept > max_size
            is_unwanted = entry.kind == "tmp" or is_too_much or age > older_than
            if entry.name.startswith("."):
                # A file that is still being written has a name that nobody holds a lock on.
                is_unwanted = age > DAY
            if is_unwanted and (dry_run or context.store.discard_unused(entry.kind, entry.name)):
                removed += 1
                freed += entry.size
                kept -= entry.size
        return Collected(removed, freed, kept)


def _remove_old_objects(store: Store, oldest: float) -> int:
    """Thin out each project's cache of objects, which would otherwise grow while it is in use.

    A build that misses a file there simply compiles it. Return the bytes freed.
    """
    freed = 0
    if not (store.root / "objects").is_dir():
        return freed
    # Builds write into these folders, so no link in them is followed.
    for _, _, names, folder in os.fwalk(store.root / "objects"):
        for name in names:
            with suppress(OSError):
                status = os.stat(name, dir_fd=folder, follow_symlinks=False)
                if status.st_mtime < oldest:
                    os.unlink(name, dir_fd=folder)
                    freed += status.st_size
    return freed


def _entries(store: Store) -> list[_Entry]:
    entries = []
    for kind in KINDS:
        # A kind that is a link belongs to another store, whose users our locks may not know of.
        if (store.root / kind).is_symlink():
            continue
        for path in (store.root / kind).glob("*"):
            with suppress(FileNotFoundError):
                entries.append(_Entry(path.lstat().st_mtime, kind, path.name, _size(path)))
    return entries


def _size(path: Path) -> int:
    size = path.lstat().st_size
    for folder, _, names in os.walk(path):
        with suppress(FileNotFoundError):
            size += sum(os.lstat(f"{folder}/{name}").st_size for name in names)
    return size
