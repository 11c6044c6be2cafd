"""Finds paths that tie a file to the machine that built it, or to one place on the device."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from buildctl.audit.binary import mapped
from buildctl.audit.elf import Elf
from buildctl.audit.findings import Finding, Severity, listing
from buildctl.audit.loader import is_relative
from buildctl.audit.target import AuditTarget
from buildctl.audit.tree import FileTree

_LONGEST_PATH = 200
_END_OF_PATH = re.compile(rb"[\0\s\"';:]")
_SOURCE_OF_ANOTHER_MACHINE = re.compile(
    rb"/(?<![\w.]/)(?:home|Users|root|tmp)/[\w./+@-]{1,300}\.(?:cc|cpp|c|hpp|h|rs)(?![\w./-])"
)
_INSTALL_PREFIX = "/usr/local"
"""Projects are configured for this prefix, and what they install there becomes the bundle."""
_BELOW_INSTALL_PREFIX = re.compile(_INSTALL_PREFIX.encode() + rb"/([\w./+@-]{1,200})")


def check_search_paths(tree: FileTree, target: AuditTarget) -> Iterator[Finding]:
    """Report entries of a RUNPATH or an RPATH that do not move with their file."""
    for name, file in tree.loadable(target.platform.arch).items():
        entries = dict.fromkeys(file.runpath or file.rpath)
        fixed = [entry for entry in entries if not is_relative(entry)]
        if not fixed:
            continue
        severity: Severity = "warning"
        if any(path in ":".join(fixed) for path in target.build_paths):
            severity = "error"
        places = listing(entry or "the current folder" for entry in fixed)
        cause = f"looks for libraries in {places}, wherever it is itself"
        remedy = "make its RUNPATH relative to $ORIGIN"
        yield Finding(severity, "absolute-runpath", name, cause, remedy)


def check_build_paths(tree: FileTree, build_paths: Sequence[str]) -> Iterator[Finding]:
    """Report files that name a folder of the build, or what looks like one if none is known."""
    folders = _outermost(build_paths)
    remedy = (
        "compile with -ffile-prefix-map, "
        "and write no absolute path into generated or installed files"
    )
    for name in tree.regular:
        path = ""
        if folders:
            path = _find_path(tree.root / name, folders)
        elif tree.binary(name):
            path = _find_source_path(tree.root / name)
        if path:
            cause = f"holds the path {path}, so its bytes depend on where it was built"
            yield Finding("warning", "build-path", name, cause, remedy)


def _outermost(build_paths: Sequence[str]) -> list[bytes]:
    """Drop each folder that lies inside another, since it needs no search of its own."""
    folders: list[bytes] = []
    for path in sorted(map(os.fsencode, build_paths)):
        if path and not path.startswith(tuple(folders)):
            folders.append(path)
    return folders


def _find_path(file: Path, folders: list[bytes]) -> str:
    with mapped(file) as data:
        for folder in folders:
            start = data.find(folder)
            if start >= 0:
                end = start + len(folder)
                rest = _END_OF_PATH.split(data[end : end + _LONGEST_PATH])[0]
                return (folder + rest).decode(errors="replace")
    return ""


def _find_source_path(file: Path) -> str:
    """Return a source file that is named by its place in a home or a temporary folder."""
    with mapped(file) as data:
        match = _SOURCE_OF_ANOTHER_MACHINE.search(data)
        return match[0].decode() if match else ""


def check_install_prefix(tree: FileTree, machine: str) -> Iterator[Finding]:
    """Report code that looks for a file of the bundle in the place that it was configured for."""
    for name, file in tree.loadable(machine).items():
        bundled = {_bundled_part(tree, path) for path in _paths_below_prefix(file)} - {""}
        if not bundled:
            continue
        first = min(bundled)
        paths = listing(f"{_INSTALL_PREFIX}/{path}" for path in sorted(bundled))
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
                paths.update(_BELOW_INSTALL_PREFIX.findall(data, section.offset, end))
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
