"""Unpacking tar and zip files from anyone. Links and modes are kept; nothing is written outside the folder."""

import lzma
import os
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Literal, cast

import zstandard

from buildctl.core.errors import BuildctlError
from buildctl.core.files import EPOCH, MAX_DEPTH, MAX_FILES

MAX_BYTES = 64 << 30
MAX_EXPANSION = 1000
"""How many times its own size an archive may become, once it is past FREE_BYTES."""
FREE_BYTES = 2 << 30
_MAX_HEADER = 1 << 20
_ZSTD, _ZIP = b"\x28\xb5\x2f\xfd", b"PK"
_DAMAGE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    zstandard.ZstdError,
    lzma.LZMAError,
    zlib.error,
    EOFError,
)
_ODDITY = (UnicodeError, NotImplementedError, RuntimeError)


@dataclass(frozen=True)
class Member:
    name: str
    """A clean relative path."""
    kind: Literal["file", "folder", "symlink", "hardlink", "special"]
    size: int
    executable: bool
    target: str
    open: Callable[[], IO[bytes]]
    """Works only until the next member is asked for."""


@contextmanager
def members(archive: Path) -> Iterator[Iterator[Member]]:
    """The members in their stored order, each checked against the limits before it is read."""
    try:
        with ExitStack() as stack:
            file: IO[bytes] = stack.enter_context(archive.open("rb"))
            magic = file.read(4)
            file.seek(0)
            if magic.startswith(_ZIP):
                yield _checked(archive, _zip_members(stack.enter_context(zipfile.ZipFile(file))))
                return
            if magic == _ZSTD:
                file = stack.enter_context(
                    zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
                )
                tar = stack.enter_context(
                    tarfile.open(fileobj=file, mode="r|", tarinfo=_Header, bufsize=1 << 16)
                )
            else:
                tar = stack.enter_context(tarfile.open(fileobj=file, tarinfo=_Header))
            yield _checked(archive, _tar_members(tar))
    except (*_DAMAGE, *_ODDITY) as cause:
        reason = str(cause).partition("\n")[0].rstrip(":")
        raise BuildctlError(
            f"{archive} is damaged, or is no tar or zip archive: {reason}",
            remedy="get a fresh copy of it",
        ) from cause


def unpack(archive: Path, folder: Path) -> None:
    """Unpack into a new or empty folder."""
    folder.mkdir(parents=True, exist_ok=True)
    made: set[Path] = set()
    links: list[Member] = []
    try:
        with members(archive) as found:
            for member in found:
                path = folder / member.name
                if (parent := path if member.kind == "folder" else path.parent) not in made:
                    parent.mkdir(parents=True, exist_ok=True)
                    made.add(parent)
                if member.kind == "file":
                    with member.open() as content, path.open("wb") as file:
                        shutil.copyfileobj(content, file)
                    path.chmod(0o755 if member.executable else 0o644)
                    os.utime(path, (EPOCH, EPOCH))
                elif member.kind == "hardlink":
                    path.hardlink_to(folder / _clean(archive, member.target))
                elif member.kind == "symlink":
                    links.append(member)
        # Links come last, and every folder is a real one by then, so nothing is ever written through a link.
        for link in links:
            (folder / link.name).symlink_to(link.target)
    except (
        FileExistsError,
        FileNotFoundError,
        IsADirectoryError,
        NotADirectoryError,
        ValueError,
    ) as cause:
        raise _refusal(archive, f"its members contradict each other ({cause})") from cause
    _check_links(archive, folder, links)


def unpack_top(archive: Path, folder: Path) -> None:
    """Unpack as `folder`, which must not exist; an archive's single top folder becomes that folder."""
    outer = folder.with_name(f".{folder.name}.unpacking")
    unpack(archive, outer)
    top, *others = list(outer.iterdir()) or [outer]
    if others or top == outer or top.is_symlink() or not top.is_dir():
        outer.rename(folder)
        return
    top.rename(folder)
    outer.rmdir()


def _check_links(archive: Path, folder: Path, links: list[Member]) -> None:
    root = os.path.realpath(folder)
    for link in links:
        if link.target.startswith("/") or not Path(
            os.path.realpath(folder / link.name)
        ).is_relative_to(root):
            for made in links:
                (folder / made.name).unlink()
            raise _refusal(archive, f"the link {link.name} leads out of it, to {link.target}")


def _checked(archive: Path, found: Iterator[Member]) -> Iterator[Member]:
    allowed = min(MAX_BYTES, max(FREE_BYTES, archive.stat().st_size * MAX_EXPANSION))
    total = 0
    for count, member in enumerate(found, 1):
        total += member.size
        if count > MAX_FILES:
            raise _refusal(archive, f"it has more than {MAX_FILES:,} members")
        if total > allowed:
            raise _refusal(archive, f"it unpacks to more than {allowed >> 30} GiB")
        if member.kind == "special":
            raise _refusal(archive, f"{member.name} is a device or a pipe")
        if name := _clean(archive, member.name):
            yield Member(
                name, member.kind, member.size, member.executable, member.target, member.open
            )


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


class _Header(tarfile.TarInfo):
    def _proc_member(self, tar: tarfile.TarFile) -> tarfile.TarInfo:
        # tarfile reads a long name or a pax record into memory whole, whatever size the archive claims for it.
        if self.size < 0 or (self.type not in tarfile.REGULAR_TYPES and self.size > _MAX_HEADER):
            raise tarfile.ReadError("a member's header has an impossible size")
        return cast(tarfile.TarInfo, super()._proc_member(tar))  # type: ignore[misc]


def _tar_members(tar: tarfile.TarFile) -> Iterator[Member]:
    while info := tar.next():
        kind: Literal["file", "folder", "symlink", "hardlink", "special"] = (
            "file" if info.isreg() else
            "folder" if info.isdir() else
            "symlink" if info.issym() else
            "hardlink" if info.islnk() else "special"
        )  # fmt: skip
        opener = cast(Callable[[], IO[bytes]], partial(tar.extractfile, info))
        yield Member(info.name, kind, info.size, bool(info.mode & 0o100), info.linkname, opener)


def _zip_members(archive: zipfile.ZipFile) -> Iterator[Member]:
    for info in archive.infolist():
        if not (info.filename and 0 <= info.header_offset < 1 << 40):
            raise zipfile.BadZipFile("a member has no name, or lies outside it")
        mode = info.external_attr >> 16
        opener = partial(archive.open, info)
        if stat.S_ISLNK(mode):
            with opener() as content:
                yield Member(
                    info.filename, "symlink", 0, False, content.read(4096).decode(), opener
                )
        else:
            kind: Literal["file", "folder"] = "folder" if info.is_dir() else "file"
            yield Member(info.filename, kind, info.file_size, bool(mode & 0o100), "", opener)
