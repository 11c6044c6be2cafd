"""Download published bundles."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from buildctl.bundle import archive, provenance, signing
from buildctl.core import digests, files
from buildctl.core.errors import BuildctlError, UsageError, suggest
from buildctl.engine.delivery import Delivered
from buildctl.recipe import catalog
from buildctl.remotes import address, choice, index
from buildctl.remotes.index import Damaged, Entry, Kind
from buildctl.remotes.remote import Remote
from buildctl.store.context import Context, opened


def pull(
    name: str,
    *,
    remote: Path | str,
    version: str | None = None,
    arch: str | None = None,
    os: str | None = None,
    platforms: Sequence[str] = (),
    options: Mapping[str, str] | None = None,
    digest: str | None = None,
    key: Path | str | None = None,
    out: Path | str = "dist",
    context: Context | None = None,
) -> list[Delivered]:
    """Fetch the newest bundle that matches, for each platform given. `key` is a public key that must have signed it.

    Nothing takes a bundle's name in `out` until it has passed every check.
    """
    source = address.connect(address.parse(remote))
    public = None if key is None else signing.public_key(Path(key))
    wishes = [
        choice.Wish(
            version=version or "",
            platform=_spelt_out(platform),
            os=(os or "").lower(),
            arch=catalog.architecture(arch) if arch else "",
            options=options or {},
            digest="" if digest is None else choice.digest(digest),
        )
        for platform in dict.fromkeys(platforms or [""])
    ]
    with opened(context) as context:
        entries = (source.named(name, version or "") or source.named(name)) if name else []
        if not entries:
            remedy = suggest(name, {entry.name for entry in source.named()})
            raise UsageError(f"{source.url} has no bundle named `{name}`", remedy=remedy)
        chosen = [choice.choose(entries, wish, source.url) for wish in wishes]
        return [
            _fetch(source, entry, public, files.expand_home(out).absolute(), context)
            for entry in chosen
        ]


def _spelt_out(platform: str) -> str:
    """`linux-arm64` is `linux-aarch64`. Any other name may be a board that only the publisher has a file for."""
    system, _, arch = platform.lower().partition("-")
    with suppress(UsageError):
        if system in ("linux", "android"):
            return f"{system}-{catalog.architecture(arch)}"
    return platform


def _fetch(
    remote: Remote, entry: Entry, key: signing.PublicKey | None, out: Path, context: Context
) -> Delivered:
    path = out / f"{entry.title}{archive.SUFFIX}"
    signature = _signed(remote, entry, key) if key else _first(remote, entry, "signature")
    # Two builds of the same bytes each have a provenance; the one to keep is the one that was signed.
    statement = (
        signing.provenance_in(signature, entry.sha256)
        if signature
        else _first(remote, entry, "provenance")
    )
    present = path.is_file() and digests.of_file(path) == entry.sha256
    if present:
        _check(remote, entry, path)
    else:
        with files.replacing(path) as partial:
            with context.reporter.task(f"download {entry.title}", in_bytes=True) as task:
                remote.download(entry.blob, partial, task)
            _check(remote, entry, partial)
    for beside, content in (
        (provenance.path_of(path), statement),
        (signing.path_of(path), signature),
    ):
        if content:
            files.write(beside, content)
        elif signature or not present:
            beside.unlink(missing_ok=True)
    return Delivered(entry.name, entry.version, entry.platform, path, entry.sha256, cached=True)


def _signed(remote: Remote, entry: Entry, key: signing.PublicKey) -> bytes:
    signatures = 0
    for signature in remote.attestations(entry, "signature"):
        signatures += 1
        if signing.is_by(signature, entry.sha256, key):
            return signature
    raise BuildctlError(
        f"{entry.title} in {remote.url} "
        + ("was not signed with the key given" if signatures else "has no signature"),
        remedy="check that the key is the publisher's; they add a signature with `buildctl publish --key`",
    )


def _first(remote: Remote, entry: Entry, kind: Kind) -> bytes | None:
    blobs = remote.attached(entry, kind)
    content = next(remote.documents(blobs), None)
    if blobs and content is None:
        raise Damaged(
            f"{remote.url} has lost or damaged the {kind} of {entry.title}",
            remedy="publishing the same bundle again repairs it",
        )
    return content


def _check(remote: Remote, entry: Entry, bundle: Path) -> None:
    """Nobody signs the index, so without this it could offer any signed bundle under any name."""
    try:
        found = index.describe(archive.verify(bundle), entry.sha256, entry.size)
    except BuildctlError as error:
        raise BuildctlError(
            error.brief.replace(str(bundle), f"{entry.title} in {remote.url}"),
            detail=error.detail,
            remedy=error.remedy,
        ) from error
    if found != entry:
        raise Damaged(
            f"the bundle that {remote.url} lists as {entry.title} is not what its index record says",
            detail=f"its manifest calls it {found.title}",
            remedy="tell the remote's owner: its index is damaged, or was tampered with",
        )
