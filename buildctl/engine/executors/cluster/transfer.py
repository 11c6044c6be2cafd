"""This module moves local inputs and results between the machines of a cluster."""

from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import zstandard
from msgspec.structs import replace

from buildctl.core import digests
from buildctl.core.errors import BuildctlError, UsageError
from buildctl.core.units import format_size
from buildctl.engine import results
from buildctl.engine.results import Outcome, Result
from buildctl.engine.sharing import Shared
from buildctl.inputs.trees import EntryKind, Tree

MAX_TREE_SIZE = 2 << 30


@dataclass(frozen=True)
class PackedTree:
    """This is a local file or folder with all its content."""

    tree: Tree = field(repr=False)
    content: bytes = field(repr=False)


@dataclass(frozen=True)
class PackedResult:
    """This is a result on its way to another machine."""

    outcome: Outcome
    files: dict[str, bytes] = field(repr=False)
    """These are the files of its entry in the store. There are none if the cache has them."""


class CacheMissError(BuildctlError):
    """The shared cache does not give a result that another machine has put there."""


def pack_tree(tree: Tree) -> PackedTree:
    """Read a tree's files, and make sure that they are what was scanned."""
    if tree.size > MAX_TREE_SIZE:
        raise UsageError(
            f"{tree.root} is larger than the {format_size(MAX_TREE_SIZE)} that are sent to workers",
            remedy="make it a source with a `url` or `git`, which they fetch themselves",
        )
    contents = []
    for name, entry in tree.entries.items():
        if not entry.is_file:
            continue
        path = tree.root / name
        contents.append(path.read_bytes())
        if digests.of_bytes(contents[-1]) != entry.content:
            raise BuildctlError(f"{path} changed while it was being read", remedy="run again")
    return PackedTree(tree, zstandard.compress(msgspec.msgpack.encode(contents)))


def unpack_tree(packed: PackedTree, path: Path) -> Tree:
    """Write a tree at a new path, and return it as it is there."""
    contents = iter(msgspec.msgpack.decode(zstandard.decompress(packed.content)))
    if not packed.tree.is_file:
        path.mkdir(parents=True)
    for name, entry in packed.tree.entries.items():
        target = path / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if entry.kind is EntryKind.EMPTY_FOLDER:
            target.mkdir(exist_ok=True)
        elif entry.kind is EntryKind.LINK:
            target.symlink_to(entry.content)
        else:
            target.write_bytes(next(contents))
            target.chmod(0o755 if entry.kind is EntryKind.EXECUTABLE else 0o644)
    return replace(packed.tree, root=path, outside=())


def pack_result(cache: Shared | None, step_id: str, result: Result) -> PackedResult:
    """Put a result into the cache or, if that may not or cannot hold it, read its files."""
    if cache and cache.put(step_id, result):
        return PackedResult(result.outcome, {})
    entry = result.archive.parent
    return PackedResult(result.outcome, {path.name: path.read_bytes() for path in entry.iterdir()})


def unpack_result(cache: Shared | None, step_id: str, packed: PackedResult, folder: Path) -> Result:
    """Write a result's files into a folder, from the cache if they were sent that way."""
    folder.mkdir(exist_ok=True)
    for name, content in packed.files.items():
        (folder / name).write_bytes(content)
    if not packed.files:
        hit = cache and cache.download(step_id, folder)
        if not hit or hit.sha256 != packed.outcome.sha256:
            raise CacheMissError("a result that one machine put in the cache did not reach another")
    return Result(folder / results.ARCHIVE, packed.outcome)
