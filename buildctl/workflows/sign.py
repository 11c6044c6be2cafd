"""Sign bundles."""

from collections.abc import Sequence
from pathlib import Path

from buildctl.bundle import archive, signing
from buildctl.core import digests, files
from buildctl.core.documents import Record
from buildctl.core.errors import UsageError
from buildctl.store.context import Context, opened


class Signed(Record, frozen=True):
    path: Path
    sha256: str
    signature: Path


def sign(
    bundles: Sequence[Path | str], *, key: Path | str, context: Context | None = None
) -> list[Signed]:
    """Check each bundle, and write beside it a signature of its provenance, made with the private key."""
    private = signing.private_key(Path(key))
    signed = []
    with opened(context) as context:
        for path in map(Path, bundles):
            if path.is_dir():
                raise UsageError(f"{path} is a folder", remedy="give a bundle's .tar.zst file")
            with context.reporter.task(f"sign {path.name}"):
                archive.verify(path)
                sha256 = digests.of_file(path)
                files.write(signing.path_of(path), signing.sign(path, sha256, private))
            signed.append(Signed(path, sha256, signing.path_of(path)))
    return signed
