"""This module makes a recipe's source of an archive or a repository that the user names."""

import os
import re
from pathlib import Path

from buildctl.core import files
from buildctl.core.errors import UsageError, redact
from buildctl.inputs import downloads, git, sources, trees
from buildctl.store.context import Context


def obtain(
    context: Context, origin: str, tag: str | None, recipe_folder: Path, scratch: Path
) -> tuple[dict[str, str], Path]:
    """Return the source as a recipe writes it, and a folder with its files.

    The folder is named as a release's would be, such as lz4-1.9.4.
    """
    name = downloads.file_name(origin.rstrip("/").rpartition(":")[2])
    address = written = origin
    is_local = git.is_local(origin)
    if is_local:
        address = str((context.project / files.expand_home(origin)).resolve())
        written = os.path.relpath(address, recipe_folder.resolve())
        if not Path(address).exists():
            raise UsageError(f"there is nothing at {origin}", remedy="check the path")
    else:
        context.require_network(origin)

    if name.lower().endswith(sources.ARCHIVES):
        if tag:
            raise UsageError(f"{origin} is an archive, which has no tags", remedy="leave out --tag")
        source, archive = {"path": written}, Path(address)
        if not is_local:
            with context.reporter.task(f"download {name}", in_bytes=True) as task:
                sha256 = downloads.transfer(address, scratch / "archive", task)
            archive = context.store.ensure("downloads", sha256, (scratch / "archive").rename)
            source = {"url": redact(written), "sha256": sha256}
        folder = scratch / "files" / re.sub(r"(\.tar)?\.\w+$", "", name)
        sources.unpack(context, sources.SourceFile(name, archive), folder)
        return source, folder

    commit, _ = git.look_up(address, scratch, tag or "HEAD")
    source = {"git": redact(written), "commit": commit}
    name = name.removesuffix(".git")
    if tag:
        source["tag"] = tag
        name += f"-{tag.replace('/', '-')}"
    folder = scratch / "files" / name
    folder.mkdir(parents=True)
    trees.copy(context, git.checkout(context, address, commit, None), folder)
    return source, folder
