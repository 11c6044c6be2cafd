"""Audits wheels, APKs and AARs, each by the rules of its kind.

A finding about a package as a whole is for the file `.`, until the caller gives it a name.
"""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from buildctl.audit.findings import Finding
from buildctl.audit.packages import apps, wheels
from buildctl.audit.target import AuditTarget
from buildctl.audit.tree import FileTree
from buildctl.core import archives
from buildctl.core.errors import BuildctlError


def is_package(name: str) -> bool:
    """Tell by its name whether a file is a wheel, an APK or an AAR."""
    return name.lower().endswith((".aar", ".apk", ".whl"))


def is_wheel(name: str) -> bool:
    """Tell by its name whether a file is a wheel."""
    return name.lower().endswith(".whl")


def names_in(tree: FileTree) -> list[str]:
    """Return the packages among the files of a tree."""
    return [name for name in tree.regular if is_package(name) and name not in tree.firmware]


def check(
    tree: FileTree, target: AuditTarget, package: Path, *, every_abi: bool = False
) -> Iterator[Finding]:
    """Audit a package that has been unpacked into a tree."""
    if is_wheel(package.name):
        return wheels.check(tree, target, package.name)
    return apps.check(tree, target, package, every_abi=every_abi)


def check_nested(root: Path, name: str, target: AuditTarget) -> list[Finding]:
    """Unpack and audit a package that lies among other files."""
    package = root / name
    try:
        with tempfile.TemporaryDirectory(prefix="buildctl-audit-") as folder:
            archives.unpack(package, Path(folder))
            return inside(name, check(FileTree(Path(folder)), target, package))
    except BuildctlError as error:
        return [unreadable(name, package, error)]


def inside(name: str, findings: Iterable[Finding]) -> list[Finding]:
    """Put a package's name before those of its members, as in `wheels/a.whl!/a/core.so`."""
    renamed = []
    for finding in findings:
        file = name if finding.file == "." else f"{name}!/{finding.file}"
        renamed.append(msgspec.structs.replace(finding, file=file))
    return renamed


def unreadable(name: str, path: Path, error: BuildctlError) -> Finding:
    """Turn the failure to unpack a file into a finding."""
    reason = error.brief.replace(str(path), "it")
    cause = f"is neither native code nor a sound package: {reason}"
    return Finding("error", "damaged", name, cause, error.remedy)
