"""The debug file holds a bundle's debug information, and lies beside the bundle.

It is a zstd tar of `.build-id/xx/yyyy.debug` files, which is the layout of gdb and debuginfod.
"""

import tarfile
from pathlib import Path

import zstandard

from buildctl.core import digests, files

SUFFIX = ".debug.tzst"


def path_of(bundle: Path) -> Path:
    """Return the place of a bundle's debug file, whether or not there is one."""
    return bundle.with_name(bundle.name + SUFFIX)


def beside(bundle: Path, sha256: str) -> Path | None:
    """Return the bundle's debug file if it is there and has this digest."""
    path = path_of(bundle)
    if sha256 and path.is_file() and digests.of_file(path) == sha256:
        return path
    return None


def pack(folder: Path, archive: Path) -> None:
    """Write the files below a folder as an archive that depends only on their names and content."""
    # zstd's bytes are the same for any number of threads above zero.
    compressor = zstandard.ZstdCompressor(level=3, threads=2, write_checksum=True)
    with (
        archive.open("wb") as file,
        compressor.stream_writer(file) as stream,
        tarfile.TarFile(fileobj=stream, mode="w", format=tarfile.GNU_FORMAT) as tar,
    ):
        for name in files.names(folder):
            path = folder / name
            header = tarfile.TarInfo(name)
            header.size = path.stat().st_size
            header.mtime = files.EPOCH
            with path.open("rb") as content:
                tar.addfile(header, content)
