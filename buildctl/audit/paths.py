"""Paths that tie a file to the machine that built it."""

import os
import re
from collections.abc import Iterator, Sequence

from buildctl.audit.binary import mapped
from buildctl.audit.findings import Finding, Severity, some
from buildctl.audit.loader import is_relative
from buildctl.audit.tree import Tree

_PATH = re.compile(rb"[^\0\s\"';:]{1,200}")
_SOURCE = re.compile(
    rb"/(?<![\w.]/)(?:home|Users|root|tmp)/[\w./+@-]{1,300}\.(?:cc|cpp|c|hpp|h|rs)(?![\w./-])"
)
_PREFIX_MAP = (
    "compile with -ffile-prefix-map, and write no absolute path into generated or installed files"
)


def check_search_paths(tree: Tree, machine: str, build_paths: Sequence[str]) -> Iterator[Finding]:
    for name, file in tree.loadable(machine).items():
        if fixed := list(
            dict.fromkeys(entry for entry in file.runpath or file.rpath if not is_relative(entry))
        ):
            leaks = any(path in entry for entry in fixed for path in build_paths)
            places = some(entry or "the current folder" for entry in fixed)
            cause = f"looks for libraries in {places}, wherever it is itself"
            remedy = "make its RUNPATH relative to $ORIGIN"
            yield Finding("error" if leaks else "warning", "absolute-runpath", name, cause, remedy)


def check_contents(tree: Tree, build_paths: Sequence[str]) -> Iterator[Finding]:
    wanted = [os.fsencode(path) for path in build_paths if path]
    # A folder inside another needs no search of its own.
    wanted = [
        path
        for path in wanted
        if not any(path != other and path.startswith(other) for other in wanted)
    ]
    for name in tree.regular if wanted else []:
        with mapped(tree.root / name) as data:
            start = next((start for path in wanted if (start := data.find(path)) >= 0), None)
            if start is not None and (found := _PATH.match(data[start : start + 200])):
                yield _leak(name, found[0])


def guess_contents(tree: Tree) -> Iterator[Finding]:
    """For files that were built elsewhere: source files named by their place in a home or temporary folder."""
    for name in tree.regular:
        if tree.binary(name):
            with mapped(tree.root / name) as data:
                path = found[0] if (found := _SOURCE.search(data)) else b""
            if path:
                yield _leak(name, path)


def _leak(name: str, path: bytes) -> Finding:
    cause = (
        f"holds the path {path.decode(errors='replace')}, so its bytes depend on where it was built"
    )
    return Finding("warning", "build-path", name, cause, _PREFIX_MAP)


def check_links(tree: Tree, severity: Severity) -> Iterator[Finding]:
    for name in tree.names:
        if (path := tree.root / name).is_symlink():
            target, end = path.readlink(), os.path.realpath(path)
            if target.is_absolute() or not (
                os.path.exists(end) and f"{end}/".startswith(f"{tree.root}/")
            ):  # noqa: PTH110
                cause = f"is a link to {target}, which does not come with it"
                yield Finding(
                    severity,
                    "broken-link",
                    name,
                    cause,
                    "ship the file itself, or link to it relatively",
                )
