"""This module hashes the files of an SDK, and tells which of them may be passed on."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from buildctl.core import digests
from buildctl.inputs import trees
from buildctl.inputs.sdks.search import Candidate
from buildctl.recipe import sdk
from buildctl.recipe.sdk import SdkDescription
from buildctl.recipe.step import SdkPin
from buildctl.store.context import Context

_EMPTY = digests.of_bytes(b"")


class Sdk(Struct, frozen=True):
    """This is an SDK that has been found and hashed."""

    name: str
    path: Path
    pin: SdkPin
    beside: tuple[Path, ...] = ()
    """Its links lead to these paths outside its folder, so a sandbox must show them too."""
    files: Mapping[str, str] = {}
    """Each file that is not empty has its sha256 here, under its path in the SDK."""


def pin(context: Context, name: str, description: SdkDescription, found: Candidate) -> Sdk:
    """Hash the SDK in a folder that has been examined."""
    tree = _scan(context, found.path)
    files = {}
    for path, entry in tree.entries.items():
        if entry.is_file and entry.content != _EMPTY:
            files[path] = entry.content
    outside = set(tree.outside)
    outermost = sorted(path for path in outside if outside.isdisjoint(path.parents))
    pinned = SdkPin(found.version, tree.digest, description.license, description.image)
    return Sdk(name, found.path, pinned, tuple(outermost), files)


def is_unchanged(context: Context, found: Sdk) -> bool:
    """Tell whether the SDK still has the files that it was pinned with."""
    return found.path.is_dir() and _scan(context, found.path).digest == found.pin.digest


def restricted_digests(context: Context, found: Sdk) -> set[str]:
    """Return the sha256 of each file that the SDK's licence does not let just anyone pass on."""
    description = sdk.load(found.name, context.project)
    return set(found.files.values()) - _matching(found, description.redistributable)


def forbidden_digests(context: Context, found: Sdk) -> set[str]:
    """Return the sha256 of each file that is for linking only, and would hide the device's own."""
    description = sdk.load(found.name, context.project)
    return _matching(found, description.link_only)


def _matching(found: Sdk, globs: Sequence[str]) -> set[str]:
    matching = set()
    for path, digest in found.files.items():
        if any(fnmatchcase(path, glob) for glob in globs):
            matching.add(digest)
    return matching


def _scan(context: Context, folder: Path) -> trees.Tree:
    """Scan the folder, and follow its absolute links into the folders next to it.

    A plain scan leaves such links alone, but CANN's `latest` consists of nothing else.
    """
    tree = trees.scan(context, folder)
    # Next to a folder at the top of the file system lies the whole system.
    if len(folder.parts) <= 2:
        return tree
    for link, entry in list(tree.entries.items()):
        if entry.kind is trees.EntryKind.LINK and entry.content.startswith("/"):
            target = (folder / link).resolve()
            if folder.parent in target.parents and target.is_dir():
                tree = _with_link_followed(context, tree, link, target)
    return tree


def _with_link_followed(context: Context, tree: trees.Tree, link: str, target: Path) -> trees.Tree:
    inner = trees.scan(context, target)
    entries = tree.entries | {link: trees.EMPTY_FOLDER}
    for name, entry in inner.entries.items():
        entries[f"{link}/{name}"] = entry
    return replace(tree, entries=entries, outside=(*tree.outside, target, *inner.outside))
