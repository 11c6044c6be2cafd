"""Lists what a remote has."""

from pathlib import Path

from buildctl.core.documents import Record
from buildctl.remotes import selection
from buildctl.remotes.connect import connect
from buildctl.remotes.index import IndexRecord
from buildctl.remotes.remote import Remote
from buildctl.store.context import Context, opened


class Published(Record, frozen=True):
    """This describes one bundle that a remote has."""

    recipe: str
    version: str
    revision: int
    platform: str
    options: dict[str, str]
    variant: str
    """These are the options that differ from their defaults, as the bundle's name spells them."""
    sha256: str
    size: int
    location: str
    withdrawn: bool
    reason: str
    """This is the reason that was given for withdrawing the bundle."""


def published(
    url: Path | str, name: str = "", *, context: Context | None = None
) -> list[Published]:
    """List every bundle, or those of one recipe, by name and then oldest first."""
    remote = connect(url)
    with opened(context) as context, context.reporter.task(f"list {remote.url}"):
        records = selection.oldest_first(remote.records(name))
        withdrawn = remote.withdrawn()
    records.sort(key=lambda record: record.name)
    return [_describe(remote, record, withdrawn) for record in records]


def _describe(remote: Remote, record: IndexRecord, withdrawn: dict[str, str]) -> Published:
    return Published(
        recipe=record.name,
        version=record.version,
        revision=record.revision,
        platform=record.platform,
        options=record.options,
        variant=record.variant,
        sha256=record.sha256,
        size=record.size,
        location=remote.location(record),
        withdrawn=record.sha256 in withdrawn,
        reason=withdrawn.get(record.sha256, ""),
    )
