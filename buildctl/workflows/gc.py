"""Free space in the store. What a running call uses is never removed, and all else can be made or fetched again."""

import os
import time
from contextlib import suppress
from pathlib import Path

from buildctl.core.documents import Record
from buildctl.store.context import Context, opened
from buildctl.store.store import KINDS

DAY = 86400.0


class Collected(Record, frozen=True):
    removed: int
    freed: int
    kept: int
    """In bytes, like `freed`."""


def gc(
    *,
    max_size: int | None = None,
    older_than: float = 30 * DAY,
    dry_run: bool = False,
    context: Context | None = None,
) -> Collected:
    """Remove what was last used longer ago than so many seconds, and then the least recently used beyond the size."""
    with opened(context) as context:
        store, now = context.store, time.time()
        entries = []
        # A kind that is a link is shared with another store, whose users this one's locks may not know of.
        for folder in (store.root / kind for kind in KINDS if not (store.root / kind).is_symlink()):
            for path in folder.glob("*"):
                with suppress(FileNotFoundError):
                    entries.append((path.lstat().st_mtime, folder.name, path.name, _size(path)))
        total = sum(entry[-1] for entry in entries)
        removed = freed = 0
        for used, kind, name, size in sorted(entries):
            too_much = max_size is not None and total - freed > max_size
            # A file that is still being written has a name that nobody holds a lock on.
            is_wanted = (
                now - used > DAY
                if name.startswith(".")
                else kind == "tmp" or too_much or now - used > older_than
            )
            if is_wanted and (dry_run or store.discard_unused(kind, name)):
                removed, freed = removed + 1, freed + size
        return Collected(removed, freed, total - freed)


def _size(path: Path) -> int:
    size = path.lstat().st_size
    for folder, _, names in os.walk(path):
        with suppress(FileNotFoundError):
            size += sum(os.lstat(f"{folder}/{name}").st_size for name in names)
    return size
