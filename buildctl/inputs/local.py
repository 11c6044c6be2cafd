"""This module decides which files of a user's folder count as its source."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from buildctl.core import files, process
from buildctl.core.errors import UsageError
from buildctl.inputs import trees
from buildctl.inputs.trees import Tree
from buildctl.recipe.text import place_of
from buildctl.store.context import Context

_NEVER_SOURCE = frozenset((".git", ".hg", ".svn", "__pycache__", "buildctl.lock"))
_LOCK_BEING_WRITTEN = ".buildctl.lock."
_MARKS_OF_OUTPUT = ("CMakeCache.txt", "pyvenv.cfg")
_BUILDCTL_OUTPUT = re.compile(r".*\.tar\.zst(\..*)?|.*\.whl|\..*\.partial")


def scan(
    context: Context,
    given: str | Path,
    beside: Path,
    *,
    include: Sequence[str] = (),
    recipe_file: Path | None = None,
) -> Tree:
    """Scan a file or folder of the user's.

    `include` brings back files that git ignores. The recipe's own file is left out, so that an
    edit of it does not count as an edit of the source.
    """
    path = locate(given, beside)
    omissions = _Omissions(path, include)
    omissions.add(context.store.root)
    # With `buildctl build > build.log`, that file grows while the source is read.
    for descriptor in (1, 2):
        with suppress(OSError):
            omissions.add(Path(f"/proc/self/fd/{descriptor}").readlink())
    if recipe_file:
        omissions.add(recipe_file)
    tree = trees.scan(context, path, omissions)
    return replace(tree, ignored=tuple(sorted(omissions.ignored_by_git)))


def locate(given: str | Path, beside: Path) -> Path:
    """Return the real path of a file or folder that must exist."""
    path = beside / files.expand_home(given)
    if not (path.is_file() or path.is_dir()):
        raise UsageError(
            f"there is nothing at {given}",
            place=place_of(given),
            remedy=f"check the path, which starts from {beside}",
        )
    return path.resolve()


class _Omissions:
    """This leaves out version control, what git ignores, and the output of builds."""

    def __init__(self, root: Path, include: Sequence[str]) -> None:
        self.root = root
        self.include = include
        self.ignored_by_git: set[str] = set()
        self._by_folder: dict[str, set[str]] = {}
        # An installed recipe is whole as it is, whatever a repository round it ignores.
        is_users = root.is_dir() and not root.is_relative_to(files.PACKAGE)
        if is_users and any((folder / ".git").exists() for folder in root.parents):
            self._ask_git(root)

    def __call__(self, folder: str, names: list[str]) -> set[str]:
        """Return the names to leave out of a folder. "." stands for the folder itself."""
        if ".git" in names:
            self._ask_git(Path(folder))
        if folder != str(self.root) and any(mark in names for mark in _MARKS_OF_OUTPUT):
            return set(names)
        omitted = self._by_folder.get(folder, set()) | _NEVER_SOURCE
        listing = "/".join(names)
        if _LOCK_BEING_WRITTEN in listing:
            omitted |= {name for name in names if name.startswith(_LOCK_BEING_WRITTEN)}
        holds_bundles = ".tar.zst." in listing
        if holds_bundles or (not names and folder.endswith("/dist")):
            omitted |= {".", *filter(_BUILDCTL_OUTPUT.fullmatch, names)}
        return omitted

    def add(self, path: Path) -> None:
        """Leave out one more file or folder."""
        self._by_folder.setdefault(str(path.parent), set()).add(path.name)

    def _ask_git(self, folder: Path) -> None:
        command = ["git", "-c", "safe.directory=*", "-c", "core.fsmonitor=false", "-C", str(folder)]
        command += ["ls-files", "-z", "--others", "--ignored", "--directory"]
        # Only the project's own rules count: a user's global ones differ between machines.
        command.append("--exclude-per-directory=.gitignore")
        command += [f"--exclude=!{pattern}" for pattern in self.include]
        inherited = {name: os.environ[name] for name in os.environ if not name.startswith("GIT_")}
        listed = process.run(command, env=inherited, check=False).stdout
        # "./" means that the folder itself is ignored, as a third party's checkout may be.
        # All of it is wanted then.
        for name in set(listed.split("\0")) - {"", "./"}:
            path = folder / name
            self.add(path)
            if not _is_output(path):
                self.ignored_by_git.add(str(path.relative_to(self.root)))


def _is_output(path: Path) -> bool:
    """Tell whether a file or folder would be left out even if git did not ignore it."""
    if path.name in _NEVER_SOURCE or _BUILDCTL_OUTPUT.fullmatch(path.name):
        return True
    is_marked = any((path / mark).exists() for mark in _MARKS_OF_OUTPUT)
    return is_marked or any(path.glob("*.tar.zst.*"))
