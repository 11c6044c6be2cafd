"""Packs and checks a bundle's .tar.zst file. The same files always give the same bytes."""

import hashlib
import io
import os
import shutil
import stat
import tarfile
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path, PurePosixPath

import zstandard

from buildctl.bundle import manifest as manifests
from buildctl.bundle.manifest import File, Manifest
from buildctl.core import archives, digests, documents, files
from buildctl.core.errors import BuildctlError, UsageError
from buildctl.core.units import format_size
from buildctl.recipe.layout import MANIFEST

SUFFIX = ".tar.zst"
_MAX_MANIFEST_BYTES = 256 << 20
# Beyond the files that a manifest lists, an archive gets this much room for the manifest itself.
_SPARE_BYTES = 1 << 30
_MAX_PROBLEMS_SHOWN = 20


def describe(tree: Path) -> dict[str, File]:
    """Return the manifest's entry for each file below the folder."""
    names = [name for name in files.names(tree) if name != MANIFEST]
    return {name: _describe_file(f"{tree}/{name}") for name in names}


def pack(tree: Path, manifest: Manifest, archive: Path) -> None:
    """Write the manifest and the files that it lists. The manifest is first, to be read quickly."""
    top = manifest.build.title
    content = documents.pretty(manifest)
    names = sorted(_folders_of(manifest) | manifest.files.keys())
    size = _size_of_files(manifest) + len(content)
    # The top folder and the manifest are members too.
    if size > archives.MAX_BYTES or len(names) + 2 > files.MAX_FILES:
        raise BuildctlError(
            f"{top} would hold {format_size(size)} in {len(names):,} files and folders",
            remedy=f"split it: a bundle holds up to {archives.MAX_BYTES >> 30} GiB "
            f"in {files.MAX_FILES:,} files and folders",
        )
    # zstd's bytes are the same for any number of threads above zero.
    threads = min(4, os.cpu_count() or 1)
    compressor = zstandard.ZstdCompressor(level=3, threads=threads, write_checksum=True)
    with (
        archive.open("wb") as file,
        compressor.stream_writer(file) as stream,
        tarfile.TarFile(
            fileobj=stream,
            mode="w",
            format=tarfile.GNU_FORMAT,
            encoding="utf-8",
            copybufsize=1 << 20,
        ) as tar,
    ):
        tar.addfile(_header(top, None))
        tar.addfile(_header(f"{top}/{MANIFEST}", File(size=len(content))), io.BytesIO(content))
        for name in names:
            entry = manifest.files.get(name)
            header = _header(f"{top}/{name}", entry)
            if header.isfile():
                with (tree / name).open("rb") as member:
                    tar.addfile(header, member)
            else:
                tar.addfile(header)


def members(bundle: Path) -> AbstractContextManager[Iterator[archives.Member]]:
    """Open a packed bundle for reading. Unlike a foreign archive, it may shrink to any degree."""
    return archives.members(bundle, max_bytes=archives.MAX_BYTES)


def read_manifest(bundle: Path) -> Manifest:
    """Return the manifest of a packed or unpacked bundle, without checking anything else."""
    if (bundle / MANIFEST).is_file():
        return manifests.decode((bundle / MANIFEST).read_bytes(), str(bundle))
    if not bundle.is_file():
        raise UsageError(
            f"there is no bundle at {bundle}", remedy="`buildctl build` puts bundles in dist/"
        )
    content = read_file(bundle, MANIFEST, max_bytes=_MAX_MANIFEST_BYTES)
    if content is None:
        raise BuildctlError(
            f"{bundle} is not a bundle: it has no {MANIFEST}",
            remedy="give a file that buildctl made",
        )
    return manifests.decode(content, str(bundle))


def read_file(bundle: Path, name: str, *, max_bytes: int) -> bytes | None:
    """Return one file of a packed bundle, unless it is missing or larger than the limit."""
    with members(bundle) as found:
        for member in found:
            path_within = member.name.partition("/")[2]
            if path_within == name and member.kind == "file" and member.size <= max_bytes:
                return member.open().read()
    return None


def verify(bundle: Path) -> Manifest:
    """Check that a packed or unpacked bundle has exactly the files that its manifest lists."""
    manifest = read_manifest(bundle)
    if bundle.is_dir():
        found = describe(bundle)
    else:
        found = _describe_packed(bundle, manifest)
        _check_zstd_frame(bundle)
    _compare(bundle, manifest, found)
    return manifest


def unpack(bundle: Path, folder: Path) -> Manifest:
    """Unpack a bundle's top folder as `folder`, which must not exist, and check every file."""
    manifest = unpack_unchecked(bundle, folder)
    _compare(bundle, manifest, describe(folder))
    return manifest


def unpack_unchecked(bundle: Path, folder: Path) -> Manifest:
    """Unpack a bundle as `unpack` does, but without comparing its files with the manifest."""
    manifest = read_manifest(bundle)
    size = _size_of_files(manifest)
    folder.parent.mkdir(parents=True, exist_ok=True)
    if size > shutil.disk_usage(folder.parent).free:
        raise BuildctlError(
            f"{bundle} unpacks to {format_size(size)}, which is more than is free",
            remedy=f"free some space in {folder.parent}",
        )
    archives.unpack_top(bundle, folder, max_bytes=size + _SPARE_BYTES)
    return manifest


def _size_of_files(manifest: Manifest) -> int:
    return sum(file.size for file in manifest.files.values())


def _folders_of(manifest: Manifest) -> set[str]:
    """Return every folder that holds one of the files, at any depth."""
    innermost = {name.rpartition("/")[0] for name in manifest.files}
    folders = set(innermost)
    for folder in innermost:
        folders.update(map(str, PurePosixPath(folder).parents))
    return folders - {"", "."}


def _header(name: str, entry: File | None) -> tarfile.TarInfo:
    """Return the tar header of a file or link, or that of a folder if there is no entry."""
    header = tarfile.TarInfo(name)
    header.mtime = files.EPOCH
    if entry is None:
        header.type = tarfile.DIRTYPE
        header.mode = 0o755
    elif entry.link:
        header.type = tarfile.SYMTYPE
        header.mode = 0o777
        header.linkname = entry.link
    else:
        header.size = entry.size
        header.mode = 0o755 if entry.executable else 0o644
    return header


def _describe_file(path: str) -> File:
    status = os.lstat(path)
    if stat.S_ISLNK(status.st_mode):
        return File(link=str(Path(path).readlink()))
    is_executable = bool(status.st_mode & stat.S_IXUSR)
    return File(digests.of_file(path), status.st_size, is_executable)


def _describe_packed(bundle: Path, manifest: Manifest) -> dict[str, File]:
    top = f"{manifest.build.title}/"
    found: dict[str, File] = {}
    with members(bundle) as packed:
        for member in packed:
            if member.kind == "folder":
                continue
            name = member.name.removeprefix(top)
            if not member.name.startswith(top) or name in found or member.kind == "hardlink":
                raise _altered(bundle, [f"{member.name} does not belong in it"])
            if member.kind == "symlink":
                found[name] = File(link=member.target)
            else:
                digest = hashlib.file_digest(member.open(), "sha256")  # type: ignore[call-overload]
                found[name] = File(digest.hexdigest(), member.size, member.executable)
    found.pop(MANIFEST, None)
    return found


def _check_zstd_frame(bundle: Path) -> None:
    """Read as far as zstd's checksum, which also covers the manifest. tar stops short of it."""
    stream = zstandard.ZstdDecompressor().decompressobj()
    try:
        with bundle.open("rb") as file:
            # The pieces are small because each may expand 30,000 times.
            while chunk := file.read(1 << 10):
                stream.decompress(chunk)
    except zstandard.ZstdError as cause:
        raise _altered(bundle, [str(cause)]) from cause
    if not stream.eof or stream.unused_data:
        raise _altered(bundle, ["it does not end where it should"])


def _compare(bundle: Path, manifest: Manifest, found: dict[str, File]) -> None:
    problems = []
    for name in sorted(found.keys() | manifest.files.keys()):
        if name not in found:
            problems.append(f"{name} is missing")
        elif name not in manifest.files:
            problems.append(f"{name} was added")
        elif found[name] != manifest.files[name]:
            problems.append(f"{name} was changed")
    if problems:
        raise _altered(bundle, problems)


def _altered(bundle: Path, problems: list[str]) -> BuildctlError:
    return BuildctlError(
        f"{bundle} is not as it was built",
        detail="\n".join(problems[:_MAX_PROBLEMS_SHOWN]),
        remedy="build or pull it again",
    )
