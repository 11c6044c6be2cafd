"""Publishes bundles to a folder, a bucket or a registry, and wheels to a package index."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from buildctl.bundle import archive, keys, provenance, signing
from buildctl.bundle import debug as debug_file
from buildctl.bundle.manifest import Manifest
from buildctl.core import digests
from buildctl.core.documents import Record
from buildctl.core.errors import BuildctlError, UsageError
from buildctl.recipe.layout import SBOM
from buildctl.remotes import index
from buildctl.remotes.address import Address, parse
from buildctl.remotes.connect import connect
from buildctl.remotes.index import AttachmentKind, IndexRecord
from buildctl.remotes.remote import Remote
from buildctl.store.context import Context, opened

_COMPANION_SUFFIXES = (provenance.SUFFIX, signing.SUFFIX, debug_file.SUFFIX)
_INDEX_SCHEMES = ("http", "https")
_MAX_FILES_SHOWN = 20


class Publication(Record, frozen=True, omit_defaults=False):
    """A publication says where a bundle or a wheel now is."""

    recipe: str
    version: str
    platform: str
    path: Path
    sha256: str
    location: str
    uploaded: bool
    """This is false if these bytes were published already."""
    carries: list[str] = []
    """These lines say which of its recipes' inputs the bundle holds a copy of."""
    debug: bool = False
    """This is true if the debug file was taken along."""


@dataclass(frozen=True)
class _CheckedBundle:
    """This is a bundle that has passed every local check, with what is to be attached to it."""

    path: Path
    record: IndexRecord
    attestations: dict[AttachmentKind, bytes | None]
    debug: Path | None
    carries: list[str]


def publish(
    bundles: Sequence[Path | str],
    *,
    to: Path | str,
    key: Path | str | None = None,
    debug: bool = False,
    allow_restricted: bool = False,
    context: Context | None = None,
) -> list[Publication]:
    """Check every bundle, then upload each with its provenance, SBOM and signature.

    `key` is a private key to sign with, and `debug` takes the debug files along. The same bytes
    again change nothing, unless the remote has damaged them. Other bytes under a published name
    are refused.
    """
    paths = _without_companions(bundles)
    address = parse(to)
    with opened(context) as context:
        if address.scheme in _INDEX_SCHEMES or any(map(_is_wheel, paths)):
            if key is not None or debug:
                raise UsageError(
                    "--key and --debug are for bundles, and a package index takes only wheels",
                    remedy="leave them out, or publish the bundles to a folder, s3:// or oci://",
                )
            return _publish_wheels(paths, address, allow_restricted, context)
        remote = connect(to, for_writing=True)
        private_key = None if key is None else keys.read_private(key)
        checked = [_check(path, private_key, debug, allow_restricted, context) for path in paths]
        return _publish_bundles(checked, remote, private_key, context)


def _without_companions(given: Sequence[Path | str]) -> list[Path]:
    """Drop the files that stand beside a bundle that is given, since `dist/*` names them too."""
    paths = list(dict.fromkeys(map(Path, given)))
    companions: set[str] = set()
    for path in paths:
        companions.update(f"{path}{suffix}" for suffix in _COMPANION_SUFFIXES)
    return [path for path in paths if str(path) not in companions]


def _check(
    path: Path, key: keys.PrivateKey | None, debug: bool, allow_restricted: bool, context: Context
) -> _CheckedBundle:
    if path.is_dir():
        raise UsageError(
            f"{path} is a folder", remedy=f"give bundles' files, such as {path}/*{archive.SUFFIX}"
        )
    with context.reporter.task(f"check {path.name}"):
        manifest = archive.verify(path)
        if not allow_restricted:
            _refuse_restricted(path, manifest)
        sha256 = digests.of_file(path)
        attestations: dict[AttachmentKind, bytes | None] = {
            "provenance": provenance.beside(path, sha256),
            "sbom": archive.read_file(path, SBOM, max_bytes=provenance.MAX_DOCUMENT_BYTES),
            "signature": signing.sign(path, sha256, key) if key else signing.beside(path, sha256),
        }
        debug_path = _debug_file_of(path, manifest, context) if debug else None
    record = index.describe(manifest, sha256, path.stat().st_size)
    return _CheckedBundle(path, record, attestations, debug_path, manifest.carried_inputs())


def _debug_file_of(bundle: Path, manifest: Manifest, context: Context) -> Path | None:
    if not manifest.debug:
        context.reporter.note(f"{bundle.name} has no debug information")
        return None
    path = debug_file.beside(bundle, manifest.debug)
    if path is None:
        raise BuildctlError(
            f"{debug_file.path_of(bundle)} is missing, or is not this bundle's debug file",
            remedy="build the bundle again, or leave out --debug",
        )
    return path


def _publish_bundles(
    bundles: list[_CheckedBundle], remote: Remote, key: keys.PrivateKey | None, context: Context
) -> list[Publication]:
    _refuse_twins(bundles)
    for bundle in bundles:
        _check_published(remote, bundle.record)
    publications = [_upload(remote, bundle, key, context) for bundle in bundles]
    remote.finish()
    withdrawn = remote.withdrawn()
    for bundle in bundles:
        if bundle.record.sha256 in withdrawn:
            context.reporter.warn(
                f"{bundle.record.title} stays withdrawn; raise `revision` to publish it anew"
            )
        # Another publisher may have won the name meanwhile.
        if not _check_published(remote, bundle.record):
            raise BuildctlError(
                f"{remote.url} did not keep {bundle.record.title}", remedy="publish it again"
            )
    return publications


def _upload(
    remote: Remote, bundle: _CheckedBundle, key: keys.PrivateKey | None, context: Context
) -> Publication:
    record = bundle.record
    with context.reporter.task(f"upload {record.title}", in_bytes=True) as task:
        was_sent = remote.upload_bundle(record, bundle.path, task)
        is_new = was_sent or remote.find_record(record) is None
        for kind, content in bundle.attestations.items():
            if content and not _has_equivalent(remote, record, kind, content, key):
                remote.attach(record, kind, content)
        if bundle.debug:
            remote.attach(record, "debug", bundle.debug)
        remote.add_record(record)
    return Publication(
        recipe=record.name,
        version=record.version,
        platform=record.platform,
        path=bundle.path,
        sha256=record.sha256,
        location=remote.location(record),
        uploaded=is_new,
        carries=bundle.carries,
        debug=bundle.debug is not None,
    )


def _has_equivalent(
    remote: Remote,
    record: IndexRecord,
    kind: AttachmentKind,
    content: bytes,
    key: keys.PrivateKey | None,
) -> bool:
    """Tell whether the remote has an attestation that does the job of this one.

    No two signatures and no two builds' provenance are the same bytes, and one of each is enough.
    """
    attached = remote.attestations(record, kind)
    if kind == "signature" and key:
        return any(signing.is_by(held, record.sha256, key.public_key()) for held in attached)
    if kind == "provenance":
        return any(provenance.is_provenance(held, record.sha256) for held in attached)
    return content in attached


def _refuse_twins(bundles: list[_CheckedBundle]) -> None:
    """Refuse two different bundles that have one name."""
    by_title: dict[str, _CheckedBundle] = {}
    for bundle in bundles:
        first = by_title.setdefault(bundle.record.title, bundle)
        if first.record.sha256 != bundle.record.sha256:
            raise UsageError(
                f"{first.path} and {bundle.path} are different builds of {bundle.record.title}"
            )


def _check_published(remote: Remote, record: IndexRecord) -> bool:
    """Tell whether the remote lists this bundle. Other bytes under its name are an error."""
    listed = remote.find_record(record)
    if listed and listed.sha256 != record.sha256:
        raise BuildctlError(
            f"{remote.url} has other bytes under the name {record.title}",
            detail=f"published: sha256 {listed.sha256}\nthis one:  sha256 {record.sha256}",
            remedy="published bytes never change: give the recipe a new version, "
            f"or `revision: {record.revision + 1}`",
        )
    return listed is not None


def _refuse_restricted(path: Path, manifest: Manifest) -> None:
    if manifest.restricted:
        raise BuildctlError(
            f"{path} holds a vendor's files that its licence does not let just anyone pass on",
            detail="\n".join(manifest.restricted[:_MAX_FILES_SHOWN]),
            remedy="if your licence allows it for all who can read that remote, "
            "add --allow-restricted",
        )


def _is_wheel(path: Path) -> bool:
    return path.suffix == ".whl"


def _publish_wheels(
    paths: list[Path], address: Address, allow_restricted: bool, context: Context
) -> list[Publication]:
    from buildctl.remotes.pypi import PackageIndex, WheelUpload

    if address.scheme not in _INDEX_SCHEMES or not all(map(_is_wheel, paths)):
        raise UsageError(
            f"not all of these files can go to {address.url}",
            remedy="wheels go to a package index (https://), "
            "and bundles to a folder, s3:// or oci://",
        )
    wheels = [WheelUpload(path) for path in paths]
    if not allow_restricted:
        for wheel in wheels:
            for manifest in _bundles_holding(wheel.path, wheel.sha256):
                _refuse_restricted(wheel.path, manifest)

    package_index = PackageIndex(address)
    publications = []
    for wheel in wheels:
        with context.reporter.task(f"upload {wheel.path.name}", in_bytes=True) as task:
            was_sent = package_index.publish(wheel, task)
        publication = Publication(
            recipe=wheel.project,
            version=wheel.version,
            platform=wheel.platform,
            path=wheel.path,
            sha256=wheel.sha256,
            location=package_index.url,
            uploaded=was_sent,
        )
        publications.append(publication)
    return publications


def _bundles_holding(wheel: Path, sha256: str) -> Iterator[Manifest]:
    """Yield the manifests of the bundles that hold a wheel, which `build` leaves beside it."""
    for bundle in wheel.parent.glob(f"*{archive.SUFFIX}"):
        try:
            manifest = archive.read_manifest(bundle)
        except BuildctlError:
            continue
        if any(file.sha256 == sha256 for file in manifest.files.values()):
            yield manifest
