"""Which files of a user's folder are its source, and whether a bundle may carry a copy of them."""

import os
import re
from pathlib import Path

from buildctl.core import files, process
from buildctl.core.errors import UsageError
from buildctl.inputs import trees
from buildctl.inputs.trees import Tree
from buildctl.recipe.text import place_of
from buildctl.store.context import Context

MAX_CARRIED = 1 << 20
_NEVER_SOURCE = frozenset((".git", ".hg", ".svn", "__pycache__", "buildctl.lock"))
_MARKS_OF_OUTPUT = ("CMakeCache.txt", "pyvenv.cfg")
_OURS = re.compile(r".*\.tar\.zst(\..*)?|.*\.whl|\..*\.partial")
_SECRET = re.compile(
    r"(^|/)(\.env(\.\w+)?|\.netrc|\.pypirc|\.npmrc|id_[a-z0-9]+|[^/]*\.(pem|key|p12|jks|keystore))$"
)


def scan(context: Context, given: str | Path, beside: Path) -> Tree:
    path = locate(given, beside)
    return trees.scan(context, path, _Omissions(path, context.store.root))


def locate(given: str | Path, beside: Path) -> Path:
    path = beside / files.expand_home(given)
    if not (path.is_file() or path.is_dir()):
        raise UsageError(
            f"there is nothing at {given}",
            place=place_of(given),
            remedy=f"check the path, which starts from {beside}",
        )
    return path.resolve()


def may_be_carried(tree: Tree) -> bool:
    if tree.size > MAX_CARRIED or any(
        _SECRET.search(name or tree.root.name) for name in tree.entries
    ):
        return False
    # Nobody would unpack a bundle with a link that leads out of it.
    targets = (
        Path(name).parent / entry[2:] for name, entry in tree.entries.items() if entry[0] == "l"
    )
    return not any(os.path.normpath(target).startswith(("/", "..")) for target in targets)


class _Omissions:
    """Version control, what git ignores, and the output of builds, buildctl's own included."""

    def __init__(self, root: Path, store: Path) -> None:
        self.root = str(root)
        self.ignored: dict[str, set[str]] = {str(store.parent): {store.name}}
        # An installed recipe is whole as it is, whatever a repository round the installation ignores.
        if (
            root.is_dir()
            and not root.is_relative_to(files.PACKAGE)
            and any((folder / ".git").exists() for folder in root.parents)
        ):
            self._ask_git(self.root)

    def __call__(self, folder: str, names: list[str]) -> set[str]:
        if ".git" in names:
            self._ask_git(folder)
        if folder != self.root and any(mark in names for mark in _MARKS_OF_OUTPUT):
            return set(names)
        omitted = self.ignored.get(folder, set()) | _NEVER_SOURCE
        if ".tar.zst." in "/".join(names) or (not names and folder.endswith("/dist")):
            omitted |= {".", *filter(_OURS.fullmatch, names)}
        return omitted

    def _ask_git(self, folder: str) -> None:
        settings = ("-c", "safe.directory=*", "-c", "core.fsmonitor=false")
        asked = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith("GIT_")
        }
        listed = process.run(
            ["git", *settings, "-C", folder, *asked], env=environment, check=False
        ).stdout
        # "./" means that the folder itself is ignored, as a third party's checkout may be: all of it is wanted then.
        for path in set(listed.split("\0")) - {"", "./"}:
            parent, _, name = f"{folder}/{path}".rstrip("/").rpartition("/")
            self.ignored.setdefault(parent, set()).add(name)
