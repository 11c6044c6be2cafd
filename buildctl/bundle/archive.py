"""The .tar.zst file: the same bytes for the same files, and never unpacked without a check against its manifest."""

import hashlib
import io
import os
import stat
import tarfile
from pathlib import Path, PurePosixPath

import zstandard

from buildctl.bundle import manifest as manifests
from buildctl.bundle.manifest import MANIFEST, File, Manifest
from buildctl.core import archives, digests, documents, files
from buildctl.core.errors import BuildctlError, UsageError

SUFFIX = ".tar.zst"
MAX_MANIFEST = 256 << 20


def describe(tree: Path) -> dict[str, File]:
    """The manifest's entry for each file below the folder."""

    def entry(name: str) -> File:
        status = os.lstat(path := f"{tree}/{name}")
        if stat.S_ISLNK(status.st_mode):
            return File(link=str(Path(path).readlink()))
        return File(digests.of_file(path), status.st_size, bool(status.st_mode & 0o100))

    return {name: entry(name) for name in files.names(tree) if name != MANIFEST}


def pack(tree: Path, manifest: Manifest, archive: Path) -> None:
    """Write the manifest and the files that it lists. The manifest comes first, so reading it takes no time."""
    top = manifest.build.title
    innermost = map(PurePosixPath, {name.rpartition("/")[0] for name in manifest.files})
    folders = {str(each) for folder in innermost for each in (folder, *folder.parents)} - {"."}
    # zstd's bytes are the same for any number of threads above zero.
    compressor = zstandard.ZstdCompressor(
        level=3, threads=min(4, os.cpu_count() or 1), write_checksum=True
    )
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
        content = documents.pretty(manifest)
        tar.addfile(_header(top, None))
        tar.addfile(_header(f"{top}/{MANIFEST}", File(size=len(content))), io.BytesIO(content))
        for name in sorted(folders | manifest.files.keys()):
            entry = manifest.files.get(name)
            if entry is None or entry.link:
                tar.addfile(_header(f"{top}/{name}", entry))
            else:
                with (tree / name).open("rb") as member:
                    tar.addfile(_header(f"{top}/{name}", entry), member)


def read_manifest(bundle: Path) -> Manifest:
    """The manifest of a bundle, packed or unpacked. Nothing else of it is checked."""
    if (bundle / MANIFEST).is_file():
        return manifests.decode((bundle / MANIFEST).read_bytes(), str(bundle))
    if not bundle.is_file():
        raise UsageError(
            f"there is no bundle at {bundle}", remedy="`buildctl build` puts bundles in dist/"
        )
    with archives.members(bundle) as members:
        for member in members:
            if (
                member.name.partition("/")[2] == MANIFEST
                and member.kind == "file"
                and member.size <= MAX_MANIFEST
            ):
                return manifests.decode(member.open().read(), str(bundle))
    raise BuildctlError(
        f"{bundle} is not a bundle: it has no {MANIFEST}", remedy="give a file that buildctl made"
    )


def verify(bundle: Path) -> Manifest:
    """Check that a bundle, packed or unpacked, has exactly the files that its manifest lists."""
    manifest = read_manifest(bundle)
    _compare(
        bundle,
        manifest,
        describe(bundle) if bundle.is_dir() else _describe_packed(bundle, manifest),
    )
    return manifest


def unpack(bundle: Path, folder: Path) -> Manifest:
    """Unpack a bundle's top folder as `folder`, which must not exist, and check every file."""
    manifest = read_manifest(bundle)
    archives.unpack_top(bundle, folder)
    _compare(bundle, manifest, describe(folder))
    return manifest


def _describe_packed(bundle: Path, manifest: Manifest) -> dict[str, File]:
    found: dict[str, File] = {}
    with archives.members(bundle) as members:
        for member in members:
            name = member.name.removeprefix(f"{manifest.build.title}/")
            if member.kind == "folder":
                continue
            if name in found or name == member.name or member.kind == "hardlink":
                raise _altered(bundle, [f"{member.name} does not belong in it"])
            if member.kind == "symlink":
                found[name] = File(link=member.target)
            else:
                digest = hashlib.file_digest(member.open(), "sha256")  # type: ignore[call-overload]
                found[name] = File(digest.hexdigest(), member.size, member.executable)
    found.pop(MANIFEST, None)
    # tar stops at its end mark, short of the checksum with which zstd also vouches for the manifest.
    try:
        with bundle.open("rb") as file:
            stream = zstandard.ZstdDecompressor().decompressobj()
            while chunk := file.read(1 << 10):
                stream.decompress(chunk)
    except zstandard.ZstdError as cause:
        raise _altered(bundle, [str(cause)]) from cause
    if not stream.eof or stream.unused_data:
        raise _altered(bundle, ["it does not end where it should"])
    return found


def _compare(bundle: Path, manifest: Manifest, found: dict[str, File]) -> None:
    problems = [
        f"{name} "
        + (
            "is missing"
            if name not in found
            else "was changed"
            if name in manifest.files
            else "was added"
        )
        for name in sorted(found.keys() | manifest.files.keys())
        if found.get(name) != manifest.files.get(name)
    ]
    if problems:
        raise _altered(bundle, problems)


def _altered(bundle: Path, problems: list[str]) -> BuildctlError:
    return BuildctlError(
        f"{bundle} is not as it was built",
        detail="\n".join(problems[:20]),
        remedy="build or pull it again",
    )


def _header(name: str, entry: File | None) -> tarfile.TarInfo:
    header = tarfile.TarInfo(name)
    header.mtime = files.EPOCH
    if entry is None:
        header.type, header.mode = tarfile.DIRTYPE, 0o755
    elif entry.link:
        header.type, header.mode, header.linkname = tarfile.SYMTYPE, 0o777, entry.link
    else:
        header.size, header.mode = entry.size, 0o755 if entry.executable else 0o644
    return header
