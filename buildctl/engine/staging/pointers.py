"""A git LFS pointer is a few lines of text in the place of a large file, and is never bundled."""

from pathlib import Path

from buildctl.core import files
from buildctl.core.errors import BuildctlError

_START = b"version https://git-lfs.github.com/spec/v1"
_SIZES = range(100, 1024)


def refuse(tree: Path) -> None:
    """Refuse a staged tree that has a pointer in it."""
    pointers = [name for name in files.names(tree) if _is_pointer(tree / name)]
    if pointers:
        raise BuildctlError(
            f"the bundle would have a git LFS pointer in place of {', '.join(pointers[:10])}",
            remedy="buildctl does not fetch LFS files: run `git lfs pull` in a checkout of your"
            " own, and give that as the source's `path` or with --source NAME=FOLDER",
        )


def _is_pointer(path: Path) -> bool:
    if path.lstat().st_size not in _SIZES or path.is_symlink() or not path.is_file():
        return False
    return path.read_bytes().startswith(_START)
