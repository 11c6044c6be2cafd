"""A fresh store shares another's downloads, but has nothing that was built there."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from buildctl.core import files
from buildctl.store.context import Context
from buildctl.store.store import Store

FETCHED = ("conda", "downloads", "git", "sources")
"""Both stores have these kinds of entry, since each is checked against its pin at every use."""
WRITTEN = ("locks", "logs")
"""Both stores write to these."""


@contextmanager
def fresh_store(context: Context, root: Path) -> Iterator[Context]:
    """Yield a context whose store is at `root`, and has only the context's downloads."""
    root.mkdir(parents=True, exist_ok=True)
    for kind in (*FETCHED, *WRITTEN):
        original = context.store.root / kind
        if not original.exists():
            original.mkdir(exist_ok=True)
        if (root / kind).resolve() != original.resolve():
            with files.replacing(root / kind) as link:
                link.symlink_to(original.resolve())
    store = Store(root, context.reporter)
    try:
        yield replace(context, store=store)
    finally:
        store.close()
