"""This module reads chosen files of a pinned download, as they were before any build saw them."""

from collections.abc import Callable

from buildctl.core.errors import BuildctlError
from buildctl.inputs import downloads, git, sources
from buildctl.inputs.project_downloads import fetching
from buildctl.recipe.model import Recipe
from buildctl.recipe.step import Download
from buildctl.store.context import Context


def read(
    context: Context, recipe: Recipe, pinned: Download, is_wanted: Callable[[str], bool]
) -> dict[str, bytes] | None:
    """Return the wanted files of a commit or an archive, or None if the archive cannot be read."""
    from buildctl.core import archives

    file = fetching.fetch(context, recipe, pinned)
    if pinned.commit:
        with context.store.scratch() as scratch:
            return git.files_in_pack(file, pinned.commit, scratch, is_wanted)
    name = downloads.file_name(pinned.url)
    if not (sources.is_archive(file, name) or name.endswith(".7z")):
        return {}
    found = {}
    try:
        with archives.members(file) as members:
            for member in members:
                if member.kind == "file" and is_wanted(member.name):
                    found[member.name] = member.open().read()
    except BuildctlError:
        return None
    return found
