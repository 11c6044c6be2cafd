"""Wheels, APKs and AARs: each is unpacked, and audited by the rules of its kind."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from buildctl.audit import apps, wheels
from buildctl.audit.findings import Finding
from buildctl.audit.target import Target
from buildctl.audit.tree import Tree
from buildctl.core import archives
from buildctl.core.errors import BuildctlError

SUFFIXES = (".aar", ".apk", ".whl")


def is_package(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def is_wheel(name: str) -> bool:
    return name.lower().endswith(".whl")


def check(
    tree: Tree, target: Target, package: Path, *, every_abi: bool = False
) -> Iterator[Finding]:
    """A finding about the package as a whole is for the file `.`."""
    if is_wheel(package.name):
        return wheels.check(tree, target, package.name)
    return apps.check(tree, target, package, every_abi=every_abi)


def check_nested(root: Path, name: str, target: Target) -> list[Finding]:
    try:
        with tempfile.TemporaryDirectory(prefix="buildctl-audit-") as folder:
            archives.unpack(root / name, Path(folder))
            return inside(name, check(Tree(Path(folder)), target, root / name))
    except BuildctlError as error:
        return [unreadable(name, root / name, error)]


def inside(name: str, findings: Iterable[Finding]) -> list[Finding]:
    """Findings in a package that lies among other files, where a member is named like `wheels/a.whl!/a/core.so`."""
    return [
        msgspec.structs.replace(f, file=name if f.file == "." else f"{name}!/{f.file}")
        for f in findings
    ]


def unreadable(name: str, path: Path, error: BuildctlError) -> Finding:
    cause = f"is neither native code nor a sound package: {error.brief.replace(str(path), 'it')}"
    return Finding("error", "damaged", name, cause, error.remedy)
