"""This module puts the files that a program wrote on a remote device into their local places.

It never loses local data. A local file is replaced only if the program had that very file, and
otherwise the program's file is put beside it.
"""

import filecmp
import itertools
import os
import shutil
import stat
import tarfile
from pathlib import Path
from typing import IO

from buildctl.core import files
from buildctl.core.errors import BuildctlError
from buildctl.core.events import Reporter
from buildctl.devices.remote.transfer import FileTransfer

CONFLICT_SUFFIX = ".from-device"
_EXECUTABLE = stat.S_IXUSR | stat.S_IXGRP | stat.S_IXOTH
_WRITABLE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


def bring_back(archive: Path, transfer: FileTransfer, reporter: Reporter) -> None:
    """Place the files of a tar archive of the device's mirror, and warn of any that go astray."""
    try:
        with tarfile.open(archive, "r:") as tar:
            for member in tar:
                if member.isreg() or member.islnk():
                    _bring_back_member(tar, member, transfer, reporter)
    except (tarfile.TarError, KeyError) as cause:
        raise BuildctlError(
            f"the device sent a damaged archive of the program's files: {cause}",
            remedy="check that its shell prints nothing when it starts, and run again",
        ) from cause


def _bring_back_member(
    tar: tarfile.TarFile, member: tarfile.TarInfo, transfer: FileTransfer, reporter: Reporter
) -> None:
    path = Path(os.path.normpath("/" + member.name.lstrip("/")))
    content = tar.extractfile(member)
    if content is None or member.issparse() or not transfer.may_write(path):
        reporter.warn(f"{path} was not brought back: no argument names it or its folder")
        return
    mode = member.mode & 0o777
    obstacle = _obstacle(path)
    if obstacle is None:
        _write(content, path, mode)
        return
    reason = _reason_to_keep(obstacle, transfer)
    if not reason and obstacle == path:
        _replace(content, path.resolve(), mode)
        return
    copy = _free_name(path, obstacle)
    _write(content, copy, mode)
    if path.is_file() and os.access(path, os.R_OK) and filecmp.cmp(path, copy, shallow=False):
        copy.unlink()
        return
    reason = reason or "the program made a folder of that name"
    reporter.warn(f"{obstacle} is kept, because {reason}; what the program wrote is in {copy}")


def _obstacle(path: Path) -> Path | None:
    """Return what is here under the path's name, or in the place of one of its folders."""
    if os.path.lexists(path):
        return path
    for folder in path.parents:
        if os.path.lexists(folder) and not folder.is_dir():
            return folder
    return None


def _reason_to_keep(path: Path, transfer: FileTransfer) -> str:
    """Say why a local file must not be replaced, or return an empty text if it may be."""
    if path not in transfer.files:
        return "the program did not receive it (--carry sends it)"
    if transfer.has_changed(path):
        return "it was changed here while the program ran"
    if not path.stat().st_mode & _WRITABLE:
        return "it is read-only"
    return ""


def _free_name(path: Path, obstacle: Path) -> Path:
    """Return an unused path like the given one, in which the obstacle's name has a suffix."""
    below_obstacle = path.relative_to(obstacle)
    candidate = Path(f"{obstacle}{CONFLICT_SUFFIX}") / below_obstacle
    numbers = itertools.count(2)
    while _obstacle(candidate):
        candidate = Path(f"{obstacle}{CONFLICT_SUFFIX}-{next(numbers)}") / below_obstacle
    return candidate


def _write(content: IO[bytes], path: Path, mode: int) -> None:
    """Write a file in one step. The umask applies to its mode, as for a local program."""
    with files.replacing(path) as partial:
        descriptor = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        with os.fdopen(descriptor, "wb") as file:
            shutil.copyfileobj(content, file)


def _replace(content: IO[bytes], path: Path, mode_on_device: int) -> None:
    """Replace a file's content. It keeps its mode, unless the program made it executable."""
    mode = stat.S_IMODE(path.stat().st_mode)
    if mode_on_device & stat.S_IXUSR and not mode & _EXECUTABLE:
        mode |= stat.S_IXUSR
    _write(content, path, mode)
    path.chmod(mode)
