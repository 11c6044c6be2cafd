"""Signs bundles."""

from collections.abc import Sequence
from pathlib import Path

from buildctl.bundle import archive, keys, signing
from buildctl.core import digests, files
from buildctl.core.documents import Record
from buildctl.core.errors import UsageError
from buildctl.store.context import Context, opened


class Signed(Record, frozen=True):
    """This is a bundle that was signed, with the path of its signature."""

    path: Path
    sha256: str
    signature: Path


def sign(
    bundles: Sequence[Path | str], *, key: Path | str, context: Context | None = None
) -> list[Signed]:
    """Check each bundle, and write beside it a signature made with the private key."""
    private_key = keys.read_private(key)
    with opened(context) as context:
        return [_sign_one(Path(bundle), private_key, context) for bundle in bundles]


def _sign_one(bundle: Path, key: keys.PrivateKey, context: Context) -> Signed:
    if bundle.is_dir():
        raise UsageError(f"{bundle} is a folder", remedy="give a bundle's .tar.zst file")
    with context.reporter.task(f"sign {bundle.name}"):
        archive.verify(bundle)
        sha256 = digests.of_file(bundle)
        files.write(signing.path_of(bundle), signing.sign(bundle, sha256, key))
    return Signed(bundle, sha256, signing.path_of(bundle))
