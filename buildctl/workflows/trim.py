"""Frees space in a shared cache. Bundles that are published at the same URL are left alone."""

import time
from collections.abc import Iterable
from pathlib import Path

from buildctl.core.documents import Record
from buildctl.remotes.connect import connect
from buildctl.remotes.index import Blob, CacheEntry
from buildctl.store.context import Context, opened

_THIRTY_DAYS = 30 * 86400.0


class Trimmed(Record, frozen=True):
    """This counts the entries that were removed, and the bytes that were freed and kept."""

    removed: int
    freed: int
    kept: int


def trim(
    url: Path | str,
    *,
    max_size: int | None = None,
    older_than: float = _THIRTY_DAYS,
    dry_run: bool = False,
    context: Context | None = None,
) -> Trimmed:
    """Remove what was stored more than so many seconds ago, and then the oldest beyond the size."""
    remote = connect(url)
    with opened(context) as context, context.reporter.task(f"trim {remote.url}"):
        entries = remote.list_cached()
        kept = _newest_that_fit(entries, time.time() - older_than, max_size)
        kept_references = {entry.reference for entry in kept}
        removed = [entry for entry in entries if entry.reference not in kept_references]
        # Two keys may name one result, which then stays as long as either does.
        unused = _blobs_of(removed) - _blobs_of(kept)
        if not dry_run:
            references = {entry.reference for entry in removed if entry.reference}
            remote.remove_cached(references, unused)
    return Trimmed(len(removed), _size_of(unused), _size_of(_blobs_of(kept)))


def _newest_that_fit(
    entries: list[CacheEntry], stored_since: float, max_size: int | None
) -> list[CacheEntry]:
    keyed = [entry for entry in entries if entry.reference]
    kept = []
    counted: set[Blob] = set()
    size = 0
    for entry in sorted(keyed, key=lambda entry: entry.stored_at, reverse=True):
        size += _size_of(set(entry.blobs) - counted)
        counted.update(entry.blobs)
        is_too_much = max_size is not None and size > max_size
        if is_too_much or entry.stored_at < stored_since:
            break
        kept.append(entry)
    return kept


def _blobs_of(entries: list[CacheEntry]) -> set[Blob]:
    return {blob for entry in entries for blob in entry.blobs}


def _size_of(blobs: Iterable[Blob]) -> int:
    return sum(blob.size or 0 for blob in blobs)
