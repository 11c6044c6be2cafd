"""Each build has a private, patched copy of each source.

Copying a large source takes longer than compiling an edit, so the last build's copy is restored
instead. A file stays only if its stamp shows that nothing has touched it since it was written.
"""

import marshal
import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from buildctl.core import digests, files
from buildctl.core.files import Stamp
from buildctl.inputs import patches, sources, trees
from buildctl.inputs.supplies import Supplies
from buildctl.inputs.trees import Tree
from buildctl.recipe import roles
from buildctl.recipe.step import Step
from buildctl.store.context import Context


class _Record(NamedTuple):
    """This says how a copy stood before its build began."""

    origin: str = ""
    """This is the digest of the source and its patches."""
    stamps: dict[str, Stamp] = {}
    contents: dict[str, str] = {}
    """Each file that no patch has changed stands here with its kind and digest."""


@dataclass(frozen=True)
class SourceCopy:
    """This is the place of one source in a work folder."""

    folder: Path
    record: Path

    def restore(self, context: Context, step: Step, name: str, supplies: Supplies) -> None:
        """Make the folder hold exactly the source with its patches."""
        source = step.recipe.sources[name]
        patch_roles = [roles.patch(name, number) for number in range(len(source.patches))]
        patch_trees = [supplies.trees[step.local[role].digest] for role in patch_roles]
        origin = digests.of_data([source, step.local_source(name), [p.digest for p in patch_trees]])
        before = self._read_record()
        stamps = files.stamps(self.folder)
        if (before.origin, before.stamps) == (origin, stamps):
            return

        files.remove(self.record)
        content = sources.obtain(context, step, name, supplies)
        contents = {}
        if isinstance(content, Tree):
            contents = {path: f"{e.kind}{e.content}" for path, e in content.entries.items()}
            self._update(context, content, _untouched(before, stamps, contents))
        else:
            files.remove(self.folder)
            sources.unpack(context, content, self.folder)
        self._apply_patches(context, patch_trees, source.patches)
        stamps = files.stamps(self.folder)
        contents = {path: contents[path] for path in contents if _is_as_copied(stamps.get(path))}
        files.write(self.record, marshal.dumps((origin, stamps, contents)))

    def _read_record(self) -> _Record:
        try:
            return _Record(*marshal.loads(self.record.read_bytes()))
        except (OSError, EOFError, ValueError, TypeError):
            return _Record()

    def _update(self, context: Context, tree: Tree, untouched: set[str]) -> None:
        """Remove all but the untouched files, and copy whatever is then missing."""
        if not untouched:
            files.remove(self.folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        _remove_others(self.folder, "", untouched)
        trees.copy(context, tree, self.folder, tree.entries.keys() - untouched)

    def _apply_patches(self, context: Context, contents: list[Tree], names: list[str]) -> None:
        for tree, name in zip(contents, names, strict=True):
            with context.store.scratch() as scratch:
                trees.copy(context, tree, scratch / "patch")
                patches.apply((scratch / "patch").read_bytes(), name, self.folder)


def _is_as_copied(stamp: Stamp | None) -> bool:
    """Tell whether a file still has the time of modification that `trees.copy` gave it."""
    return stamp is not None and stamp[1] == files.EPOCH * 10**9


def _untouched(before: _Record, stamps: dict[str, Stamp], wanted: dict[str, str]) -> set[str]:
    """Return the files that have the wanted content, in folders whose modes are unchanged."""
    for path, stamp in stamps.items():
        if path.endswith("/") and before.stamps.get(path, stamp) != stamp:
            return set()
    same_content = (
        path for path, content in wanted.items() if before.contents.get(path) == content
    )
    return {path for path in same_content if path in stamps and stamps[path] == before.stamps[path]}


def _remove_others(top: Path, prefix: str, kept: set[str]) -> bool:
    """Remove whatever is not kept below a folder, and tell whether anything is left there."""
    is_used = False
    for entry in list(os.scandir(top / prefix)):
        name = prefix + entry.name
        if name in kept or (
            entry.is_dir(follow_symlinks=False) and _remove_others(top, f"{name}/", kept)
        ):
            is_used = True
        else:
            files.remove(top / name)
    return is_used
