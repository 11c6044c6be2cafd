"""Checks a bundle against its manifest, and checks the files that stand beside it."""

from pathlib import Path

from msgspec.structs import replace

from buildctl.bundle import archive, debug, keys, provenance, signing
from buildctl.core import digests
from buildctl.core.documents import Record
from buildctl.core.errors import BuildctlError, UsageError
from buildctl.store.context import Context, opened


class Verified(Record, frozen=True, omit_defaults=False):
    """This says what was checked of a bundle that passed."""

    recipe: str
    version: str
    platform: str
    path: Path
    files: int
    sha256: str = ""
    """This is empty for an unpacked bundle."""
    provenance: bool = False
    debug: bool = False
    signer: str = ""
    """This is the fingerprint of the key that was given."""


def verify(
    bundle: Path | str, *, key: Path | str | None = None, context: Context | None = None
) -> Verified:
    """Raise an error unless the bundle is as it was built.

    With a public `key`, the bundle must also have been signed with that key's private half.
    """
    path = Path(bundle)
    public_key = None if key is None else keys.read_public(key)
    if public_key and path.is_dir():
        raise UsageError(
            f"{path} is a folder, and a signature is of the archive",
            remedy="give the .tar.zst file",
        )
    with opened(context) as context, context.reporter.task(f"check {path.name}"):
        manifest = archive.verify(path)
        verified = Verified(
            manifest.name, manifest.version, manifest.platform, path, len(manifest.files)
        )
        if path.is_dir():
            return verified
        sha256 = digests.of_file(path)
        statement = provenance.beside(path, sha256)
        has_debug_file = _check_debug_file(path, manifest.debug)
        signer = ""
        if public_key:
            _check_signature(path, sha256, public_key, statement)
            signer = keys.fingerprint(public_key)
        return replace(
            verified, sha256=sha256, provenance=bool(statement), debug=has_debug_file, signer=signer
        )


def _check_debug_file(bundle: Path, sha256: str) -> bool:
    """Tell whether a debug file stands beside the bundle. It must be the bundle's own."""
    path = debug.path_of(bundle)
    if not path.exists():
        return False
    if not debug.beside(bundle, sha256):
        raise BuildctlError(
            f"{path} is not the debug file that the bundle's manifest names",
            remedy="build the bundle again, pull it again with --debug, or remove that file",
        )
    return True


def _check_signature(
    bundle: Path, sha256: str, key: keys.PublicKey, statement: bytes | None
) -> None:
    signature_path = signing.path_of(bundle)
    signature = signing.beside(bundle, sha256)
    if signature is None:
        raise BuildctlError(
            f"{bundle} is not signed: there is no {signature_path.name} beside it",
            remedy="get that file from its publisher, or sign it with `buildctl sign`",
        )
    signed_statement = signing.check(signature, sha256, key, str(signature_path))
    if statement is not None and statement != signed_statement:
        raise BuildctlError(
            f"{provenance.path_of(bundle)} is not the one that was signed",
            remedy="if you have built the bundle again since, sign it again; "
            "if not, pull it again with --key",
        )
