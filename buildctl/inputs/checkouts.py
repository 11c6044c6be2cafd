"""This module asks git which commit a local source is, and how it departs from that commit."""

import os
import re
from pathlib import Path

from msgspec import Struct

from buildctl.core import files, process
from buildctl.inputs.trees import EntryKind, Tree

_MOST_NAMES = 5
# Whatever stands before the last @ or after a ? may be a secret.
_ADDRESS = re.compile(r"(?P<scheme>[\w+]+://)?(?:.*@)?(?P<place>[^?#]*).*", re.DOTALL)


class Checkout(Struct, frozen=True):
    """This is the place in a git repository from which a source was read."""

    repository: str
    """This is the address of its `origin` without credentials, or "" if that is on no server."""
    commit: str
    path: str
    """This leads from the repository's top folder to the source."""
    is_modified: bool
    """This is set if the source is not just what the commit has."""
    untracked: list[str]

    def some_untracked(self) -> str:
        """Return the first few of the files that git does not track, for a message."""
        text = ", ".join(self.untracked[:_MOST_NAMES])
        if len(self.untracked) > _MOST_NAMES:
            text += f" and {len(self.untracked) - _MOST_NAMES} more"
        return text


def describe(tree: Tree) -> Checkout | None:
    """Return where a scanned source of the user's lies in git, or None if git has none of it."""
    folder, subject = _folder_and_subject(tree)
    commit = head(tree)
    if not commit:
        return None
    listing = _ask(folder, "ls-files", "-z", "--recurse-submodules", "--", subject)
    if not listing:
        return None
    tracked = set(listing.split("\0"))
    untracked = []
    for name, entry in tree.entries.items():
        as_listed = os.fsencode(name or subject).decode(errors="replace")
        if entry.kind is not EntryKind.EMPTY_FOLDER and as_listed not in tracked:
            untracked.append(as_listed)
    changes = _ask(folder, "status", "--porcelain", "--untracked-files=no", "--", subject)
    prefix = _ask(folder, "rev-parse", "--show-prefix") or ""
    return Checkout(
        repository=public_address(_ask(folder, "config", "--get", "remote.origin.url") or ""),
        commit=commit,
        path=str(Path(prefix, subject)),
        is_modified=bool(untracked) or changes != "",
        untracked=sorted(untracked),
    )


def head(tree: Tree) -> str:
    """Return the commit that is checked out where a source of the user's lies, if any."""
    if tree.root.is_relative_to(files.BUILT_IN / "recipes"):
        return ""
    return commit_at(_folder_and_subject(tree)[0])


def commit_at(folder: Path) -> str:
    """Return the commit that is checked out at or above a folder, or "" if there is none."""
    if not any((each / ".git").exists() for each in (folder, *folder.parents)):
        return ""
    return _ask(folder, "rev-parse", "--verify", "--quiet", "HEAD") or ""


def has_changes(folder: Path, *paths: str) -> bool:
    """Tell whether anything at these paths of a checkout is not committed."""
    return _ask(folder, "status", "--porcelain", "--", *paths) != ""


def public_address(address: str) -> str:
    """Return a server's address with no login and no query. A local path gives ""."""
    parts = _ADDRESS.fullmatch(address)
    assert parts
    scheme, place = parts["scheme"], parts["place"]
    if scheme:
        return "" if scheme == "file://" else scheme + place
    host, colon, path = place.partition(":")
    if not colon or "/" in host or path.startswith(":"):
        return ""
    return f"ssh://{host}/{path.lstrip('/')}"


def _folder_and_subject(tree: Tree) -> tuple[Path, str]:
    if tree.is_file:
        return tree.root.parent, tree.root.name
    return tree.root, "."


def _ask(folder: Path, *words: str) -> str | None:
    """Return git's answer, or None if it has none.

    `status` may run a repository's own filters, so git's distrust of other users' checkouts stays.
    """
    command = ["git", "--no-optional-locks", "--literal-pathspecs", "-c", "core.fsmonitor=false"]
    inherited = {name: os.environ[name] for name in os.environ if not name.startswith("GIT_")}
    answer = process.run([*command, "-C", folder, *words], env=inherited, check=False)
    if answer.status:
        return None
    return answer.stdout.removesuffix("\n")
