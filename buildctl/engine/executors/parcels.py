"""What travels between the machines of a cluster: local inputs, and results."""

from dataclasses import dataclass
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
from buildctl.inputs.trees import Tree
from buildctl.store.context import Context

MAX_TREE = 2 << 30


@dataclass(frozen=True)
class Files:
    tree: Tree
    content: bytes


@dataclass(frozen=True)
class Bundle:
    outcome: Outcome
    compiled: bool
    content: bytes | None
    """None if the shared cache has it."""


class Lost(BuildctlError):
    """The cache does not give a result that another machine has put there."""


def pack_tree(tree: Tree) -> Files:
    if tree.size > MAX_TREE:
        raise UsageError(
            f"{tree.root} is larger than the {format_size(MAX_TREE)} that are sent to workers",
            remedy="make it a source with a `url` or `git`, which they fetch themselves",
        )
    contents = [_read(tree, name) for name, entry in tree.entries.items() if entry[0] in "fx"]
    return Files(tree, zstandard.compress(msgspec.msgpack.encode(contents)))


def unpack_tree(parcel: Files, path: Path) -> Tree:
    contents = iter(msgspec.msgpack.decode(zstandard.decompress(parcel.content)))
    if not parcel.tree.is_file:
        path.mkdir(parents=True)
    for name, entry in parcel.tree.entries.items():
        (target := path / name).parent.mkdir(parents=True, exist_ok=True)
        if entry[0] == "d":
            target.mkdir(exist_ok=True)
        elif entry[0] == "l":
            target.symlink_to(entry[2:])
        else:
            target.write_bytes(next(contents))
            target.chmod(0o755 if entry[0] == "x" else 0o644)
    return replace(parcel.tree, root=path, outside=())


def send(shared: Shared | None, step_id: str, result: Result) -> Bundle:
    """By the cache. What that may not or cannot hold goes in the parcel itself."""
    is_cached = shared is not None and shared.put(step_id, result)
    return Bundle(
        result.outcome, result.compiled, None if is_cached else result.archive.read_bytes()
    )


def receive(context: Context, shared: Shared | None, step_id: str, parcel: Bundle) -> Result:
    def write(path: Path) -> Outcome:
        if parcel.content is not None:
            path.write_bytes(parcel.content)
        elif shared:
            shared.cache.get(results.key(step_id), path)
        if not (path.exists() and digests.of_file(path) == parcel.outcome.sha256):
            raise Lost("a result that one machine put in the cache did not reach another")
        return parcel.outcome

    result = replace(results.ensure(context, step_id, write), compiled=parcel.compiled)
    if shared and parcel.content is None:
        shared.seen(step_id, parcel.outcome.sha256)
    return result


def _read(tree: Tree, name: str) -> bytes:
    content = (tree.root / name).read_bytes()
    if digests.of_bytes(content) != tree.entries[name][2:]:
        raise BuildctlError(
            f"{tree.root / name} changed while it was being read", remedy="run again"
        )
    return content
