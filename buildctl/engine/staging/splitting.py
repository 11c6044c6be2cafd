"""This module moves debug information out of staged files, into the layout that gdb searches."""

import shutil
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from buildctl.audit.tree import FileTree
from buildctl.builders.records import Link, build_id
from buildctl.core import archives, files, process
from buildctl.engine.results import Result


def split(tree: FileTree, links: Mapping[str, Link], strip: Path, folder: Path) -> None:
    """Move the debug information of the files that this build has linked into a folder.

    Their symbol tables stay, unless the project itself has stripped them.
    """
    for name, link in links.items():
        # A sanitizer reads the lines for its reports from the file itself, on the device.
        if link.is_sanitized:
            continue
        file = tree.elves[name]
        has_debug_information = any(each.name == ".debug_info" for each in file.sections)
        if not (has_debug_information or link.unstripped):
            continue
        with files.replacing(folder / _name_for(file.path)) as debug_file:
            process.run(
                [strip, "--only-keep-debug", "-o", debug_file, link.unstripped or file.path]
            )
        if has_debug_information:
            with files.replacing(file.path) as smaller:
                process.run([strip, "--strip-debug", "-o", smaller, file.path])
                shutil.copymode(file.path, smaller)


def inherit(tree: FileTree, bundles: Iterable[Result], folder: Path) -> None:
    """Add the debug information of the files that were taken from other bundles."""
    wanted = {_name_for(file.path) for file in tree.elves.values()}
    for result in bundles:
        if result.debug:
            _extract(result.debug, wanted, folder)


def _extract(archive: Path, wanted: Collection[str], folder: Path) -> None:
    with archives.members(archive) as members:
        for member in members:
            if member.name in wanted:
                with files.replacing(folder / member.name) as path, path.open("wb") as file:
                    shutil.copyfileobj(member.open(), file)


def _name_for(file: Path) -> str:
    identity = build_id(file)
    return f".build-id/{identity[:2]}/{identity[2:]}.debug"
