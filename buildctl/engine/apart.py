"""A store beside the user's that has none of its results, work folders or conan packages."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from buildctl.core import files
from buildctl.store.context import Context
from buildctl.store.store import Store

FETCHED = ("conda", "downloads", "git")
"""Both have these, since they are checked against their pins at each use."""
WRITTEN = ("locks", "logs")


@contextmanager
def apart(context: Context, root: Path) -> Iterator[Context]:
    root.mkdir(parents=True, exist_ok=True)
    for kind in (*FETCHED, *WRITTEN):
        if not (original := context.store.root / kind).exists():
            original.mkdir(exist_ok=True)
        if (root / kind).resolve() != original.resolve():
            with files.replacing(root / kind) as link:
                link.symlink_to(original.resolve())
    store = Store(root, context.reporter)
    try:
        yield replace(context, store=store)
    finally:
        store.close()
