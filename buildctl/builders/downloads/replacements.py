"""This module turns a source that `replaces` a download into what the project expects to get."""

import shutil
import tarfile
from pathlib import Path

from msgspec.structs import replace

from buildctl.core import files
from buildctl.inputs import git, sources, trees
from buildctl.inputs.project_downloads import addresses
from buildctl.inputs.source_copies import SourceCopy
from buildctl.inputs.supplies import Supplies
from buildctl.inputs.trees import Tree
from buildctl.recipe.step import Download, Step
from buildctl.store.context import Context


def make(
    context: Context, step: Step, supplies: Supplies, wanted: Download, scratch: Path
) -> tuple[Download, Path] | None:
    """Return what stands in for a download and its file, or None if no source replaces it."""
    recipe = step.recipe
    names = []
    for name, source in recipe.sources.items():
        if wanted.url in source.replaces or addresses.matches(wanted.url, source.replaces):
            names.append(name)
    if not names:
        return None
    # A step's sources have no order that survives in a manifest.
    name = min(names)

    file = scratch / "replacement"
    content = sources.obtain(context, step, name, supplies)
    is_unchanged_file = not (isinstance(content, Tree) or recipe.sources[name].patches)
    if is_unchanged_file and not wanted.revision:
        assert isinstance(content, sources.SourceFile)
        if isinstance(content.content, Tree):
            trees.copy(context, content.content, file)
        else:
            shutil.copyfile(content.content, file)
        return wanted, file

    # The build's own copy will not do, since the build may have changed it.
    folder = scratch / "source" / name
    SourceCopy(folder, scratch / "record").restore(context, step, name, supplies)
    if wanted.revision:
        commit, pack = git.pack_folder(folder, scratch / "repository")
        return replace(wanted, commit=commit, is_tag=True), pack
    with tarfile.open(file, "w", format=tarfile.GNU_FORMAT) as archive:
        archive.add(folder, name, filter=_without_traces)
    return wanted, file


def _without_traces(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """Take this machine's user, umask and time out of a member of an archive."""
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    member.mtime = files.EPOCH
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    return member
