"""This command shows what a bundle says about itself."""

from pathlib import Path

from buildctl.bundle import archive
from buildctl.bundle.manifest import Manifest
from buildctl.store.context import Context


def inspect(bundle: Path | str, *, context: Context | None = None) -> Manifest:
    """Return the bundle's manifest. It is `verify` that checks the files against it."""
    return archive.read_manifest(Path(bundle))
