"""Check a bundle against its manifest, its provenance and, given a key, its signature."""

from pathlib import Path

from buildctl.bundle import archive, provenance, signing
from buildctl.core import digests
from buildctl.core.documents import Record
from buildctl.core.errors import BuildctlError, UsageError
from buildctl.store.context import Context, opened


class Verified(Record, frozen=True, omit_defaults=False):
    recipe: str
    version: str
    platform: str
    path: Path
    sha256: str
    """Empty for an unpacked bundle."""
    files: int
    provenance: bool
    signer: str
    """The fingerprint of the key that was given."""


def verify(
    bundle: Path | str, *, key: Path | str | None = None, context: Context | None = None
) -> Verified:
    """Raise an error unless the bundle is as it was built and, with `key`, was signed with that public key's pair."""
    path = Path(bundle)
    public = None if key is None else signing.public_key(Path(key))
    if public and path.is_dir():
        raise UsageError(
            f"{path} is a folder, and a signature is of the archive",
            remedy="give the .tar.zst file",
        )
    with opened(context) as context, context.reporter.task(f"check {path.name}"):
        manifest = archive.verify(path)
        sha256 = "" if path.is_dir() else digests.of_file(path)
        statement = provenance.beside(path, sha256) if sha256 else None
        if public:
            _check_signature(path, sha256, public, statement)
    signer = signing.fingerprint(public) if public else ""
    return Verified(
        manifest.name,
        manifest.version,
        manifest.platform,
        path,
        sha256,
        len(manifest.files),
        bool(statement),
        signer,
    )


def _check_signature(
    bundle: Path, sha256: str, key: signing.PublicKey, statement: bytes | None
) -> None:
    signature = signing.beside(bundle, sha256)
    if signature is None:
        raise BuildctlError(
            f"{bundle} is not signed: there is no {signing.path_of(bundle).name} beside it",
            remedy="get that file from its publisher, or sign it with `buildctl sign`",
        )
    if statement not in (signing.check(signature, sha256, key, str(signing.path_of(bundle))), None):
        raise BuildctlError(
            f"{provenance.path_of(bundle)} is not the one that was signed",
            remedy="if you have built the bundle again since, sign it again; if not, pull it again with --key",
        )
