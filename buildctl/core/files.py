"""These file operations leave nothing half done. The built-in data is found from here too."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent.parent
# A wheel has recipes/, toolchains/ and docker/ in the package. A checkout has them beside it.
BUILT_IN = PACKAGE / "data" if (PACKAGE / "data").is_dir() else PACKAGE.parent

# All that a build makes is dated 1980-01-01, the first moment that a zip file can hold.
EPOCH = 315532800

MAX_FILES = 1_000_000
MAX_DEPTH = 100


def expand_home(path: str | Path) -> Path:
    """Expand `~`. Unlike `Path.expanduser`, this leaves `~name` alone if there is no such user."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a new name to write to, which becomes `path` in one step if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name[:100]}.{os.urandom(6).hex()}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        remove(partial)


def write(path: Path, content: bytes) -> None:
    """Write a file in one step, so that no reader sees a part of it."""
    with replacing(path) as partial:
        partial.write_bytes(content)


def remove(path: Path) -> None:
    """Remove a file, a link or a whole folder, read-only parts included. A missing one is fine."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        path.chmod(stat.S_IRWXU)
        for child in path.iterdir():
            remove(child)
        path.rmdir()


def names(root: Path) -> list[str]:
    """Return the relative path of every file and link below the folder, sorted.

    Links to folders are not entered.
    """
    if not root.is_dir():
        return []
    found: list[str] = []
    folders = [""]
    for folder in folders:
        # A folder may go while it is being listed, as one of a remote's may.
        with suppress(FileNotFoundError), os.scandir(f"{root}/{folder}") as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    folders.append(f"{folder}{entry.name}/")
                else:
                    found.append(folder + entry.name)
    return sorted(found)


def walk(root: Path) -> list[Path]:
    """Return the whole path of everything that `names` lists."""
    return [root / name for name in names(root)]


Stamp = tuple[int, ...]
"""Any change to a file changes its stamp, because no program can set the time of last change."""


def stamp(status: os.stat_result) -> Stamp:
    """Return the stamp of a file with this status."""
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def stamps(root: Path) -> dict[str, Stamp]:
    """Return the stamp of everything below a folder, by its relative path.

    A folder's path ends in a slash, and its stamp is only its mode.
    """
    found: dict[str, Stamp] = {}
    folders = [""]
    for folder in folders:
        with suppress(OSError), os.scandir(f"{root}/{folder}") as entries:
            for entry in entries:
                status = entry.stat(follow_symlinks=False)
                if stat.S_ISDIR(status.st_mode):
                    folders.append(f"{folder}{entry.name}/")
                    found[folders[-1]] = (status.st_mode,)
                else:
                    found[folder + entry.name] = stamp(status)
    return found
