"""Unpacks tar and zip files from anyone. Links and modes stay, and nothing leaves the folder."""

import lzma
import os
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import IO, Literal, cast

import zstandard

from buildctl.core.errors import BuildctlError
from buildctl.core.files import EPOCH, MAX_DEPTH, MAX_FILES

MAX_BYTES = 64 << 30
# An archive may always become the first size, and beyond it this many times its own size.
_ALWAYS_ALLOWED_BYTES = 2 << 30
_MAX_EXPANSION = 1000
_MAX_HEADER_BYTES = 1 << 20
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_ZIP_MAGIC = b"PK"
_READ_ERRORS = (
    tarfile.TarError,
    zipfile.BadZipFile,
    zstandard.ZstdError,
    lzma.LZMAError,
    zlib.error,
    EOFError,
    # zipfile raises these for an odd name, an unknown compression and a password.
    UnicodeError,
    NotImplementedError,
    RuntimeError,
)
_CONFLICT_ERRORS = (
    FileExistsError,
    FileNotFoundError,
    IsADirectoryError,
    NotADirectoryError,
    ValueError,
)

MemberKind = Literal["file", "folder", "symlink", "hardlink", "special"]


@dataclass(frozen=True)
class Member:
    """A member is one entry of an archive. Its name is a clean relative path."""

    name: str
    kind: MemberKind
    size: int
    executable: bool
    target: str
    open: Callable[[], IO[bytes]]
    """This works only until the next member is asked for."""


@contextmanager
def members(archive: Path, *, max_bytes: int | None = None) -> Iterator[Iterator[Member]]:
    """Yield the members in their stored order, each checked against the limits before it is read.

    `max_bytes` takes the place of the usual limit, which depends on the archive's own size.
    """
    if max_bytes is None:
        max_bytes = max(_ALWAYS_ALLOWED_BYTES, archive.stat().st_size * _MAX_EXPANSION)
    try:
        with ExitStack() as stack:
            yield _checked(archive, _open(archive, stack), min(max_bytes, MAX_BYTES))
    except _READ_ERRORS as cause:
        reason = str(cause).partition("\n")[0].rstrip(":")
        raise BuildctlError(
            f"{archive} is damaged, or is no tar or zip archive: {reason}",
            remedy="get a fresh copy of it",
        ) from cause


def copy_member(stream: IO[bytes], title: str, name: str, path: Path) -> None:
    """Write one file of a tar archive, and read the stream no further than that file."""
    try:
        with tarfile.open(mode="r|*", fileobj=stream, tarinfo=_TarHeader) as tar:
            for member in _checked(Path(title), _tar_members(tar), _ALWAYS_ALLOWED_BYTES):
                if member.name == name and member.kind == "file":
                    _write_file(member, path)
                    return
    except _READ_ERRORS as cause:
        raise BuildctlError(
            f"{title} is damaged, or is no tar archive: {cause}", remedy="check the address"
        ) from cause
    raise BuildctlError(f"{title} has no file {name}", remedy="give its whole path in the archive")


def unpack(archive: Path, folder: Path) -> None:
    """Unpack an archive into a new or empty folder."""
    _unpack(archive, folder, None, None)


def unpack_top(
    archive: Path, folder: Path, only: Sequence[str] = (), *, max_bytes: int | None = None
) -> None:
    """Unpack an archive as `folder`, which must not exist. A single top folder becomes `folder`.

    With globs in `only`, just those members are written whose path within `folder` matches one.
    """
    outer = folder.with_name(f".{folder.name}.unpacking")
    if only:
        top = _unpack_matching(archive, outer, only, max_bytes)
    else:
        _unpack(archive, outer, None, max_bytes)
        top = _single_folder_in(outer)
    (outer / top).rename(folder)
    if top:
        outer.rmdir()


def _single_folder_in(outer: Path) -> str:
    """Return the name of the only thing in a folder if that is a real folder, or else nothing."""
    children = list(outer.iterdir())
    if len(children) == 1 and children[0].is_dir() and not children[0].is_symlink():
        return children[0].name
    return ""


def _unpack_matching(
    archive: Path, outer: Path, globs: Sequence[str], max_bytes: int | None
) -> str:
    """Unpack the members that match, and return the archive's single top folder if it has one."""
    with members(archive, max_bytes=max_bytes) as found:
        listing = list(found)
    top = _single_top_of(listing)
    wanted = set()
    link_targets = set()
    for member in listing:
        path_within = member.name.removeprefix(f"{top}/")
        if any(fnmatchcase(path_within, glob) for glob in globs):
            wanted.add(member.name)
            if member.kind == "hardlink":
                link_targets.add(_clean(archive, member.target))
    (outer / top).mkdir(parents=True)
    # A hard link gets its content from its target, which may not be wanted itself.
    _unpack(archive, outer, wanted | link_targets, max_bytes)
    for name in link_targets - wanted:
        (outer / name).unlink()
    return top


def _single_top_of(listing: Sequence[Member]) -> str:
    tops = {member.name.partition("/")[0] for member in listing}
    has_file_at_top = any(member.name in tops and member.kind != "folder" for member in listing)
    if len(tops) != 1 or has_file_at_top:
        return ""
    return tops.pop()


def _unpack(
    archive: Path, folder: Path, names: Container[str] | None, max_bytes: int | None
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    made_folders: set[Path] = set()
    symlinks: list[Member] = []
    try:
        with members(archive, max_bytes=max_bytes) as found:
            for member in found:
                if names is not None and member.name not in names:
                    continue
                path = folder / member.name
                needed_folder = path if member.kind == "folder" else path.parent
                if needed_folder not in made_folders:
                    needed_folder.mkdir(parents=True, exist_ok=True)
                    made_folders.add(needed_folder)
                if member.kind == "file":
                    _write_file(member, path)
                elif member.kind == "hardlink":
                    path.hardlink_to(folder / _clean(archive, member.target))
                elif member.kind == "symlink":
                    symlinks.append(member)
        # Symbolic links come last, so that nothing is ever written through one.
        for link in symlinks:
            (folder / link.name).symlink_to(link.target)
    except _CONFLICT_ERRORS as cause:
        raise _refusal(archive, f"its members contradict each other ({cause})") from cause
    _check_symlinks(archive, folder, symlinks)


def _write_file(member: Member, path: Path) -> None:
    with member.open() as content, path.open("wb") as file:
        shutil.copyfileobj(content, file)
    path.chmod(0o755 if member.executable else 0o644)
    os.utime(path, (EPOCH, EPOCH))


def _check_symlinks(archive: Path, folder: Path, symlinks: list[Member]) -> None:
    """Refuse the archive, and remove all its links, if one of them leads out of the folder."""
    root = os.path.realpath(folder)
    for link in symlinks:
        destination = Path(os.path.realpath(folder / link.name))
        if link.target.startswith("/") or not destination.is_relative_to(root):
            for made in symlinks:
                (folder / made.name).unlink()
            raise _refusal(archive, f"the link {link.name} leads out of it, to {link.target}")


def _checked(archive: Path, found: Iterator[Member], max_bytes: int) -> Iterator[Member]:
    total_bytes = 0
    for count, member in enumerate(found, 1):
        total_bytes += member.size
        if count > MAX_FILES:
            raise _refusal(archive, f"it has more than {MAX_FILES:,} members")
        if total_bytes > max_bytes:
            raise _refusal(archive, f"it unpacks to more than {max_bytes >> 30} GiB")
        if member.kind == "special":
            raise _refusal(archive, f"{member.name} is a device or a pipe")
        name = _clean(archive, member.name)
        if name:
            yield replace(member, name=name)


def _clean(archive: Path, name: str) -> str:
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if name.startswith("/") or ".." in parts:
        raise _refusal(archive, f"the path {name} leads out of it")
    if len(parts) > MAX_DEPTH:
        raise _refusal(archive, f"it has folders nested more than {MAX_DEPTH} deep")
    return "/".join(parts)


def _refusal(archive: Path, reason: str) -> BuildctlError:
    return BuildctlError(
        f"refused to unpack {archive}: {reason}", remedy="ask its maker for a sound archive"
    )


def _open(archive: Path, stack: ExitStack) -> Iterator[Member]:
    """Open an archive by its first bytes, until the stack closes, and return its raw members."""
    file = stack.enter_context(archive.open("rb"))
    magic = file.read(4)
    file.seek(0)
    if magic.startswith(_ZIP_MAGIC):
        return _zip_members(stack.enter_context(zipfile.ZipFile(file)))
    if magic != _ZSTD_MAGIC:
        return _tar_members(stack.enter_context(tarfile.open(fileobj=file, tarinfo=_TarHeader)))
    decompressor = zstandard.ZstdDecompressor()
    stream = stack.enter_context(decompressor.stream_reader(file, read_across_frames=True))
    open_stream = partial(tarfile.open, mode="r|", tarinfo=_TarHeader, bufsize=1 << 16)
    return _tar_members(stack.enter_context(open_stream(fileobj=stream)))


class _TarHeader(tarfile.TarInfo):
    """This header refuses a huge long name or pax record, which tarfile would read into memory."""

    def _proc_member(self, tar: tarfile.TarFile) -> tarfile.TarInfo:
        is_metadata = self.type not in tarfile.REGULAR_TYPES
        if self.size < 0 or (is_metadata and self.size > _MAX_HEADER_BYTES):
            raise tarfile.ReadError("a member's header has an impossible size")
        return cast(tarfile.TarInfo, super()._proc_member(tar))  # type: ignore[misc]


def _tar_members(tar: tarfile.TarFile) -> Iterator[Member]:
    for header in tar:
        yield Member(
            name=header.name,
            kind=_kind_of(header),
            size=header.size,
            executable=bool(header.mode & stat.S_IXUSR),
            target=header.linkname,
            open=cast(Callable[[], IO[bytes]], partial(tar.extractfile, header)),
        )


def _kind_of(header: tarfile.TarInfo) -> MemberKind:
    if header.isreg():
        return "file"
    if header.isdir():
        return "folder"
    if header.issym():
        return "symlink"
    if header.islnk():
        return "hardlink"
    return "special"


def _zip_members(archive: zipfile.ZipFile) -> Iterator[Member]:
    for header in archive.infolist():
        if not header.filename or not 0 <= header.header_offset < 1 << 40:
            raise zipfile.BadZipFile("a member has no name, or lies outside it")
        mode = header.external_attr >> 16
        member = Member(
            name=header.filename,
            kind="folder" if header.is_dir() else "file",
            size=header.file_size,
            executable=bool(mode & stat.S_IXUSR),
            target="",
            open=partial(archive.open, header),
        )
        if stat.S_ISLNK(mode):
            with member.open() as content:
                target = content.read(4096).decode()
            member = replace(member, kind="symlink", size=0, executable=False, target=target)
        yield member
