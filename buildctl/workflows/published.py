"""List what a remote has."""

from itertools import groupby
from pathlib import Path

from buildctl.core.documents import Record
from buildctl.remotes import address, choice
from buildctl.store.context import Context, opened


class Published(Record, frozen=True):
    recipe: str
    version: str
    revision: int
    platform: str
    options: dict[str, str]
    variant: str
    """The options that differ from their defaults, as the bundle's name spells them."""
    sha256: str
    size: int
    location: str


def published(
    url: Path | str, name: str = "", *, context: Context | None = None
) -> list[Published]:
    """Every bundle, or those of one recipe, by name and then oldest first."""
    remote = address.connect(address.parse(url))
    with opened(context) as context, context.reporter.task(f"list {remote.url}"):
        entries = sorted(remote.named(name), key=lambda entry: entry.name)
    return [
        Published(
            recipe=entry.name,
            version=entry.version,
            revision=entry.revision,
            platform=entry.platform,
            options=entry.options,
            variant=entry.variant,
            sha256=entry.sha256,
            size=entry.size,
            location=remote.location(entry),
        )
        for _, group in groupby(entries, lambda entry: entry.name)
        for entry in choice.oldest_first(list(group))
    ]
