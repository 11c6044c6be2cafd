"""Publish bundles to a folder, a bucket or a registry, and wheels to a package index."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from buildctl.bundle import archive, provenance, signing
from buildctl.bundle.manifest import SBOM, Manifest
from buildctl.core import archives, digests
from buildctl.core.documents import Record
from buildctl.core.errors import BuildctlError, UsageError
from buildctl.remotes import address, index
from buildctl.remotes.index import Entry, Kind
from buildctl.remotes.remote import Remote
from buildctl.store.context import Context, opened


class Publication(Record, frozen=True):
    recipe: str
    version: str
    platform: str
    path: Path
    sha256: str
    location: str
    uploaded: bool
    """False if these bytes were published already."""


@dataclass(frozen=True)
class _Parcel:
    path: Path
    entry: Entry
    attestations: dict[Kind, bytes | None]


def publish(
    bundles: Sequence[Path | str],
    *,
    to: Path | str,
    key: Path | str | None = None,
    allow_restricted: bool = False,
    context: Context | None = None,
) -> list[Publication]:
    """Check every bundle, then upload each with its provenance, SBOM and signature.

    `key` is a private key to sign with. The same bytes again change nothing, unless the remote has damaged them.
    Other bytes under a published name are refused.
    """
    given, where = list(dict.fromkeys(map(Path, bundles))), address.parse(to)
    # `dist/*` also names the files that go along with each bundle anyway.
    along = {
        beside
        for path in given
        if path.name
        for beside in (provenance.path_of(path), signing.path_of(path))
    }
    paths = [path for path in given if path not in along]
    with opened(context) as context:
        if where.scheme in ("http", "https") or any(path.suffix == ".whl" for path in paths):
            if key is not None:
                raise UsageError(
                    "--key signs bundles, and a package index takes only wheels",
                    remedy="leave it out",
                )
            return _publish_wheels(paths, where, allow_restricted, context)
        remote = address.connect(where)
        private = None if key is None else signing.private_key(Path(key))
        parcels = [_prepare(path, private, allow_restricted, context) for path in paths]
        first = {parcel.entry.title: parcel for parcel in reversed(parcels)}
        for parcel in parcels:
            if (twin := first[parcel.entry.title]).entry.sha256 != parcel.entry.sha256:
                raise UsageError(
                    f"{twin.path} and {parcel.path} are different builds of {parcel.entry.title}"
                )
            _refuse_other(remote, parcel.entry, remote.find(parcel.entry))
        uploaded = [_send(remote, parcel, private, context) for parcel in parcels]
        remote.settle()
        results = []
        for parcel, sent in zip(parcels, uploaded, strict=True):
            entry, standing = parcel.entry, remote.find(parcel.entry)
            if standing is None:
                raise BuildctlError(
                    f"{remote.url} did not keep {entry.title}", remedy="publish it again"
                )
            _refuse_other(remote, entry, standing)
            place = remote.location(entry)
            results.append(
                Publication(
                    entry.name,
                    entry.version,
                    entry.platform,
                    parcel.path,
                    entry.sha256,
                    place,
                    sent,
                )
            )
        return results


def _prepare(
    path: Path, key: signing.PrivateKey | None, allow_restricted: bool, context: Context
) -> _Parcel:
    if path.is_dir():
        raise UsageError(
            f"{path} is a folder", remedy=f"give bundles' files, such as {path}/*{archive.SUFFIX}"
        )
    with context.reporter.task(f"check {path.name}"):
        manifest = archive.verify(path)
        _refuse_restricted(path, manifest, allow_restricted)
        sha256 = digests.of_file(path)
        attestations: dict[Kind, bytes | None] = {
            "provenance": provenance.beside(path, sha256),
            "sbom": _sbom(path),
            "signature": signing.sign(path, sha256, key) if key else signing.beside(path, sha256),
        }
    return _Parcel(path, index.describe(manifest, sha256, path.stat().st_size), attestations)


def _send(
    remote: Remote, parcel: _Parcel, key: signing.PrivateKey | None, context: Context
) -> bool:
    entry = parcel.entry

    def stands_for(held: bytes, kind: Kind, content: bytes) -> bool:
        # No two signatures and no two builds' provenance are the same bytes, and one of each is enough.
        if kind == "signature" and key:
            return signing.is_by(held, entry.sha256, key.public_key())
        return (
            provenance.is_provenance(held, entry.sha256)
            if kind == "provenance"
            else held == content
        )

    with context.reporter.task(f"upload {entry.title}", in_bytes=True) as task:
        new = remote.upload(entry.blob, parcel.path, task) or remote.find(entry) is None
        for kind, content in parcel.attestations.items():
            if content and not any(
                stands_for(held, kind, content) for held in remote.attestations(entry, kind)
            ):
                remote.attach(entry, kind, content)
        remote.record(entry)
    return new


def _publish_wheels(
    paths: list[Path], where: address.Address, allow_restricted: bool, context: Context
) -> list[Publication]:
    from buildctl.remotes.pypi import PackageIndex, Wheel

    if where.scheme not in ("http", "https") or any(path.suffix != ".whl" for path in paths):
        raise UsageError(
            f"not all of these files can go to {where.url}",
            remedy="wheels go to a package index (https://), and bundles to a folder, s3:// or oci://",
        )
    wheels, remote = [Wheel(path) for path in paths], PackageIndex(where)
    for wheel in wheels:
        for manifest in _makers_of(wheel.path, wheel.sha256):
            _refuse_restricted(wheel.path, manifest, allow_restricted)
    results = []
    for wheel in wheels:
        with context.reporter.task(f"upload {wheel.path.name}", in_bytes=True) as task:
            sent = remote.publish(wheel, task)
        results.append(
            Publication(
                wheel.project,
                wheel.version,
                wheel.platform,
                wheel.path,
                wheel.sha256,
                remote.url,
                sent,
            )
        )
    return results


def _makers_of(wheel: Path, sha256: str) -> list[Manifest]:
    """A wheel has no manifest, but `build` leaves it beside the bundle that has."""
    manifests = []
    for bundle in wheel.parent.glob(f"*{archive.SUFFIX}"):
        with suppress(BuildctlError):
            manifests.append(archive.read_manifest(bundle))
    return [
        manifest
        for manifest in manifests
        if any(file.sha256 == sha256 for file in manifest.files.values())
    ]


def _sbom(bundle: Path) -> bytes | None:
    with archives.members(bundle) as members:
        for member in members:
            if (
                member.name.partition("/")[2] == SBOM
                and member.kind == "file"
                and member.size <= provenance.MAX_BYTES
            ):
                return member.open().read()
    return None


def _refuse_restricted(path: Path, manifest: Manifest, allowed: bool) -> None:
    if manifest.restricted and not allowed:
        raise BuildctlError(
            f"{path} holds a vendor's files that its licence does not let just anyone pass on",
            detail="\n".join(manifest.restricted[:20]),
            remedy="if your licence allows it for all who can read that remote, add --allow-restricted",
        )


def _refuse_other(remote: Remote, entry: Entry, standing: Entry | None) -> None:
    if standing and standing.sha256 != entry.sha256:
        raise BuildctlError(
            f"{remote.url} has other bytes under the name {entry.title}",
            detail=f"published: sha256 {standing.sha256}\nthis one:  sha256 {entry.sha256}",
            remedy=f"published bytes never change: give the recipe a new version, or `revision: {entry.revision + 1}`",
        )
