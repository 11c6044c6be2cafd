"""Withdraws a published release."""

from collections.abc import Sequence
from pathlib import Path

from buildctl.core.documents import Record
from buildctl.core.errors import UsageError
from buildctl.remotes import index, selection
from buildctl.remotes.connect import connect
from buildctl.remotes.index import IndexRecord, WithdrawalRecord
from buildctl.store.context import Context, opened

_MAX_REASON_LENGTH = 1000


class Withdrawn(Record, frozen=True):
    """This is a bundle that is now withdrawn."""

    recipe: str
    version: str
    platform: str
    title: str
    sha256: str


def withdraw(
    name: str,
    *,
    remote: Path | str,
    version: str | None = None,
    platforms: Sequence[str] = (),
    digest: str | None = None,
    reason: str = "",
    context: Context | None = None,
) -> list[Withdrawn]:
    """Mark the bundles of a version, or the one with a digest, so that `pull` skips them.

    Their bytes stay for those who have pinned them, and their names stay taken.
    """
    if not (version or digest):
        raise UsageError(f"say which {name} to withdraw", remedy="give --version or --digest")
    if len(reason) > _MAX_REASON_LENGTH or not reason.isprintable():
        raise UsageError(f"the reason must be one line of up to {_MAX_REASON_LENGTH} characters")
    target = connect(remote, for_writing=True)
    with opened(context) as context, context.reporter.task(f"withdraw {name}"):
        records = selection.records_of(target, name, version or "")
        chosen: list[IndexRecord] = []
        for platform in platforms or [""]:
            query = selection.BundleQuery(
                version=version or "",
                platform=selection.platform_name(platform),
                digest="" if digest is None else selection.parse_digest(digest),
            )
            found = selection.matching(records, query, target.url)
            chosen += [record for record in found if record not in chosen]

        already_withdrawn = target.withdrawn()
        for record in chosen:
            if record.sha256 not in already_withdrawn:
                target.add_withdrawal(WithdrawalRecord(index.FORMAT, record.sha256, reason))
        target.finish()
    return [
        Withdrawn(record.name, record.version, record.platform, record.title, record.sha256)
        for record in selection.oldest_first(chosen)
    ]
