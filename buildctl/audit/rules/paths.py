"""Finds paths that tie a file to the machine that built it, or to one place on the device."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from buildctl.audit.binary import Data, mapped
from buildctl.audit.elf import Elf
from buildctl.audit.findings import Finding, Severity, listing
from buildctl.audit.loader import is_relative
from buildctl.audit.target import AuditTarget
from buildctl.audit.tree import FileTree
from buildctl.recipe.layout import PREFIX

_LONGEST_PATH = 200
_END_OF_PATH = re.compile(rb"[\0\s\"';:]")
_START_OF_ANOTHER_PATH = re.compile(rb"(/[\w.+@-]+|\.)\Z")
_REST_OF_A_NAME = re.compile(rb"\.?[\w+@-]")
_SOURCE_OF_ANOTHER_MACHINE = re.compile(
    rb"/(?<![\w.]/)(?:home|Users|root|tmp)/[\w./+@-]{1,300}\.(?:cc|cpp|c|hpp|h|rs)(?![\w./-])"
)
_BELOW_PREFIX = re.compile(PREFIX.encode() + rb"/([\w./+@-]{1,200})")


def check_search_paths(tree: FileTree, target: AuditTarget) -> Iterator[Finding]:
    """Report entries of a RUNPATH or an RPATH that do not move with their file."""
    for name, file in tree.loadable(target.platform.arch).items():
        entries = dict.fromkeys(file.runpath or file.rpath)
        fixed = [entry for entry in entries if not is_relative(entry)]
        if not fixed:
            continue
        severity: Severity = "warning"
        search_path = ":".join(fixed).encode()
        if any(_find_path(search_path, folder) for folder in _outermost(target.build_paths)):
            severity = "error"
        places = listing(entry or "the current folder" for entry in fixed)
        cause = f"looks for libraries in {places}, wherever it is itself"
        remedy = "make its RUNPATH relative to $ORIGIN"
        yield Finding(severity, "absolute-runpath", name, cause, remedy)


def check_build_paths(tree: FileTree, build_paths: Sequence[str]) -> Iterator[Finding]:
    """Report files that name a real folder of the build machine.

    A build sees only fixed paths, so such a file is an error. With no folders given, the files
    were built elsewhere, and what only looks like such a path is a warning.
    """
    folders = _outermost(build_paths)
    for name in tree.regular:
        if folders:
            yield from _check_for_folders(tree, name, folders)
        elif tree.binary(name):
            yield from _check_for_source_paths(tree, name)


def _outermost(build_paths: Sequence[str]) -> list[bytes]:
    """Drop each folder that lies inside another, since it needs no search of its own."""
    folders: list[Path] = []
    for path in sorted(map(Path, filter(None, build_paths))):
        if not any(map(path.is_relative_to, folders)):
            folders.append(path)
    return list(map(os.fsencode, folders))


def _check_for_folders(tree: FileTree, name: str, folders: list[bytes]) -> Iterator[Finding]:
    with mapped(tree.root / name) as data:
        paths = [_find_path(data, folder) for folder in folders]
    if any(paths):
        cause = f"holds the path {max(paths)} of this machine, so its bytes depend on the machine"
        remedy = (
            "the usual cause is a build with no sandbox, which `buildctl doctor` explains; "
            "otherwise keep that path out of the sources and the recipe"
        )
        yield Finding("error", "build-path", name, cause, remedy)


def _find_path(data: Data, folder: bytes) -> str:
    """Return the first path in a folder. For `/src`, neither `/a/src` nor `/srcs` is one."""
    start = data.find(folder)
    while start >= 0:
        end = start + len(folder)
        before = data[max(0, start - _LONGEST_PATH) : start]
        after = data[end : end + _LONGEST_PATH]
        if not _START_OF_ANOTHER_PATH.search(before) and not _REST_OF_A_NAME.match(after):
            return (folder + _END_OF_PATH.split(after)[0]).decode(errors="replace")
        start = data.find(folder, end)
    return ""


def _check_for_source_paths(tree: FileTree, name: str) -> Iterator[Finding]:
    """Look for a source file that is named by its place in a home or a temporary folder."""
    with mapped(tree.root / name) as data:
        match = _SOURCE_OF_ANOTHER_MACHINE.search(data)
        path = match[0].decode() if match else ""
    if path:
        cause = f"holds the path {path}, so its bytes depend on where it was built"
        remedy = "compile it with -ffile-prefix-map"
        yield Finding("warning", "build-path", name, cause, remedy)


def check_install_prefix(tree: FileTree, machine: str) -> Iterator[Finding]:
    """Report code that looks for a file of the bundle in the place that it was configured for."""
    for name, file in tree.loadable(machine).items():
        bundled = {_bundled_part(tree, path) for path in _paths_below_prefix(file)} - {""}
        if not bundled:
            continue
        first = min(bundled)
        paths = listing(f"{PREFIX}/{path}" for path in sorted(bundled))
        cause = f"looks for {paths}, but the bundle has {first} wherever it is unpacked"
        remedy = (
            "have it look relative to /proc/self/exe, or where a variable in `device.environment` "
            f"says, such as `$(bundle)/{first}`"
        )
        yield Finding("warning", "install-path", name, cause, remedy)


def _paths_below_prefix(file: Elf) -> set[str]:
    """Only a program's data counts. Its debug information names folders that it never opens."""
    paths = set()
    with mapped(file.path) as data:
        for section in file.sections:
            if section.name.startswith((".rodata", ".data")):
                end = section.offset + section.size
                paths.update(_BELOW_PREFIX.findall(data, section.offset, end))
    return {path.decode() for path in paths}


def _bundled_part(tree: FileTree, text: str) -> str:
    """Return the longest leading part of a path that the tree has, as a program may add to it.

    A top folder such as `lib` does not count, since many programs search those on any system.
    """
    path = PurePosixPath(text)
    if path.is_absolute() or ".." in path.parts:
        return ""
    for part in (path, *path.parents):
        is_wanted = os.path.exists if len(part.parts) > 1 else os.path.isfile
        if tree.follow(str(part), is_wanted):
            return str(part)
    return ""


def check_links(tree: FileTree, severity: Severity) -> Iterator[Finding]:
    """Report symbolic links that are absolute, dangle or lead out of the tree."""
    for name in tree.names:
        path = tree.root / name
        if not path.is_symlink():
            continue
        destination = path.readlink()
        if destination.is_absolute() or not tree.follow(name, os.path.exists):
            cause = f"is a link to {destination}, which does not come with it"
            remedy = "ship the file itself, or link to it relatively"
            yield Finding(severity, "broken-link", name, cause, remedy)
