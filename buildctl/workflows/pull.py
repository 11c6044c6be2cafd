"""Downloads published bundles."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from buildctl.bundle import archive, keys, provenance, signing
from buildctl.bundle import debug as debug_file
from buildctl.bundle.manifest import Manifest
from buildctl.core import digests, files
from buildctl.core.errors import BuildctlError
from buildctl.engine.delivery import Delivered
from buildctl.recipe import catalog
from buildctl.remotes import index, selection
from buildctl.remotes.connect import connect
from buildctl.remotes.index import AttachmentKind, DamagedRemoteError, IndexRecord
from buildctl.remotes.remote import Remote
from buildctl.store.context import Context, opened


def pull(
    name: str,
    *,
    remote: Path | str,
    version: str | None = None,
    pre: bool = False,
    arch: str | None = None,
    os: str | None = None,
    platforms: Sequence[str] = (),
    options: Mapping[str, str] | None = None,
    digest: str | None = None,
    key: Path | str | None = None,
    debug: bool = False,
    out: Path | str = "dist",
    context: Context | None = None,
) -> list[Delivered]:
    """Fetch the newest final release that matches, for each platform given.

    `pre` admits pre-releases, `key` is a public key that must have signed the bundle, and `debug`
    fetches its debug file too. Nothing takes a bundle's name in `out` before it has been checked.
    """
    source = connect(remote)
    public_key = None if key is None else keys.read_public(key)
    folder = files.expand_home(out).absolute()
    queries = []
    for platform in dict.fromkeys(platforms or [""]):
        query = selection.BundleQuery(
            version=version or "",
            pre=pre,
            platform=selection.platform_name(platform),
            os=(os or "").lower(),
            arch=catalog.architecture(arch) if arch else "",
            options=options or {},
            digest="" if digest is None else selection.parse_digest(digest),
        )
        queries.append(query)
    with opened(context) as context:
        records = selection.records_of(source, name, version or "")
        withdrawn = source.withdrawn()
        chosen = [selection.choose(records, query, withdrawn, source.url) for query in queries]
        for record in chosen:
            if record.sha256 in withdrawn:
                reason = withdrawn[record.sha256] or "no reason was given"
                context.reporter.warn(f"{record.title} was withdrawn: {reason}")
        return [_fetch(source, record, public_key, debug, folder, context) for record in chosen]


def _fetch(
    remote: Remote,
    record: IndexRecord,
    key: keys.PublicKey | None,
    debug: bool,
    out: Path,
    context: Context,
) -> Delivered:
    path = out / f"{record.title}{archive.SUFFIX}"
    statement, signature = _attestations(remote, record, key)
    was_there = path.is_file() and digests.of_file(path) == record.sha256
    if was_there:
        manifest = _check_against_record(remote, record, path)
    else:
        with files.replacing(path) as partial:
            with context.reporter.task(f"download {record.title}", in_bytes=True) as task:
                remote.download(record.blob, partial, task)
            manifest = _check_against_record(remote, record, partial)

    # What stood beside other bytes, or differs from what was signed, would fail `verify`.
    if signature or not was_there:
        provenance.path_of(path).unlink(missing_ok=True)
        signing.path_of(path).unlink(missing_ok=True)
    if statement:
        files.write(provenance.path_of(path), statement)
    if signature:
        files.write(signing.path_of(path), signature)
    if not debug_file.beside(path, manifest.debug):
        debug_file.path_of(path).unlink(missing_ok=True)
        if debug:
            _fetch_debug_file(remote, record, manifest, debug_file.path_of(path), context)
    return Delivered(record.name, record.version, record.platform, path, record.sha256, cached=True)


def _fetch_debug_file(
    remote: Remote, record: IndexRecord, manifest: Manifest, path: Path, context: Context
) -> None:
    if not manifest.debug:
        context.reporter.note(f"{record.title} has no debug information")
        return
    for blob in remote.list_attachments(record, "debug"):
        if blob.sha256 == manifest.debug:
            with context.reporter.task(f"download {path.name}", in_bytes=True) as task:
                remote.download(blob, path, task)
            return
    raise BuildctlError(
        f"{remote.url} does not have the debug file of {record.title}",
        remedy="its publisher adds it with `buildctl publish --debug`",
    )


def _attestations(
    remote: Remote, record: IndexRecord, key: keys.PublicKey | None
) -> tuple[bytes | None, bytes | None]:
    """Return the bundle's provenance and signature. With a key, it must have signed the bundle."""
    signature: bytes | None
    if key:
        signature = _signature_by(remote, record, key)
    else:
        signature = _first_attestation(remote, record, "signature")
    # Each build of the same bytes has a provenance, and the one to keep is the one that was signed.
    if signature:
        return signing.provenance_in(signature, record.sha256), signature
    return _first_attestation(remote, record, "provenance"), None


def _signature_by(remote: Remote, record: IndexRecord, key: keys.PublicKey) -> bytes:
    problem = "has no signature"
    for signature in remote.attestations(record, "signature"):
        if signing.is_by(signature, record.sha256, key):
            return signature
        problem = "was not signed with the key given"
    raise BuildctlError(
        f"{record.title} in {remote.url} {problem}",
        remedy="check that the key is the publisher's; "
        "they add a signature with `buildctl publish --key`",
    )


def _first_attestation(remote: Remote, record: IndexRecord, kind: AttachmentKind) -> bytes | None:
    blobs = remote.list_attachments(record, kind)
    content = next(remote.read_documents(blobs), None)
    if blobs and content is None:
        raise DamagedRemoteError(
            f"{remote.url} has lost or damaged the {kind} of {record.title}",
            remedy="publishing the same bundle again repairs it",
        )
    return content


def _check_against_record(remote: Remote, record: IndexRecord, bundle: Path) -> Manifest:
    """Check the bundle's files, and that it is the bundle that the record describes.

    Nobody signs the index, so it could otherwise offer any signed bundle under any name.
    """
    try:
        manifest = archive.verify(bundle)
        found = index.describe(manifest, record.sha256, record.size)
    except BuildctlError as error:
        brief = error.brief.replace(str(bundle), f"{record.title} in {remote.url}")
        raise BuildctlError(brief, detail=error.detail, remedy=error.remedy) from error
    if found != record:
        raise DamagedRemoteError(
            f"the bundle that {remote.url} lists as {record.title} "
            "is not what its index record says",
            detail=f"its manifest calls it {found.title}",
            remedy="tell the remote's owner: its index is damaged, or was tampered with",
        )
    return manifest
