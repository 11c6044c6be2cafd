"""This module finds the debug information for a bundle's files."""

import os
from pathlib import Path

from buildctl.bundle import debug
from buildctl.core import archives, files
from buildctl.devices.bundles import UnpackedBundle
from buildctl.store.context import Context


def debug_folder(context: Context, bundle: UnpackedBundle) -> Path | None:
    """Unpack the debug file that lies beside a bundle, and return the folder with `.build-id`."""
    sha256 = bundle.manifest.debug
    if not sha256:
        return None
    archive = debug.beside(bundle.archive, sha256)
    if archive is None:
        context.reporter.warn(
            f"{debug.path_of(bundle.archive)} is missing or belongs to another build, "
            "so function names and lines may be missing"
        )
        return None

    def unpack(folder: Path) -> None:
        archives.unpack(archive, folder)
        # gdb warns of every source file that is newer than its debug information.
        packed = archive.stat().st_mtime
        for file in files.walk(folder):
            os.utime(file, (packed, packed))

    return context.store.ensure("debugging", sha256[:32], unpack)
