"""Audits Android's APK and AAR files, which keep their libraries in one folder for each ABI."""

import posixpath
import re
import struct
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from buildctl.audit import rules
from buildctl.audit.findings import Finding, listing
from buildctl.audit.target import AuditTarget
from buildctl.audit.tree import FileTree

_MACHINES = {
    "arm64-v8a": "aarch64",
    "x86_64": "x86_64",
    "armeabi-v7a": "arm",
    "armeabi": "arm",
    "x86": "x86",
}
_LIBRARY_PATH = re.compile(r"(?:lib|jni)/(?P<abi>[^/]+)/[^/]+")
# A zip member's local header ends with the lengths of its name and of its extra field.
_LOCAL_HEADER = struct.Struct("<26xHH")


def check(
    tree: FileTree, target: AuditTarget, package: Path, *, every_abi: bool
) -> Iterator[Finding]:
    """Audit the libraries for the target's ABI, or those for every ABI."""
    platform = target.platform
    by_abi = _libraries_by_abi(tree)
    if not by_abi:
        return
    own_abis = [abi for abi in by_abi if _MACHINES[abi] == platform.arch]
    audited_abis = list(by_abi) if every_abi else own_abis
    if platform.os != "android" or not audited_abis:
        cause = f"has libraries for Android on {listing(by_abi, 5)}, and none for {platform.name}"
        remedy = "add the device's ABI to abiFilters, and build again"
        yield Finding("error", "wrong-machine", ".", cause, remedy)
        return

    is_app = package.suffix.lower() == ".apk"
    if not is_app:
        # The app that takes in an AAR may get a library from another.
        target = replace(target, missing_library="warning")
    for abi in audited_abis:
        abi_target = _target_for(abi, target)
        yield from rules.check(FileTree(tree.root, by_abi[abi]), abi_target)
        if is_app:
            yield from _check_zip_alignment(package, by_abi[abi], abi_target.platform.page_size)
    for abi in own_abis:
        yield from _check_complete(abi, by_abi)


def _libraries_by_abi(tree: FileTree) -> dict[str, list[str]]:
    by_abi: dict[str, list[str]] = {}
    for name in tree.regular:
        match = _LIBRARY_PATH.fullmatch(name)
        if match and match["abi"] in _MACHINES:
            by_abi.setdefault(match["abi"], []).append(name)
    return by_abi


def _target_for(abi: str, target: AuditTarget) -> AuditTarget:
    machine = _MACHINES[abi]
    if machine == target.platform.arch:
        return target
    target = target.with_platform(name=f"android-{machine}", arch=machine)
    # Only 64-bit devices have large pages.
    if "64" not in abi:
        target = target.with_platform(page_size=4096)
    return replace(target, soc="", kernels=())


def _check_complete(abi: str, by_abi: dict[str, list[str]]) -> Iterator[Finding]:
    everywhere: set[str] = set()
    for names in by_abi.values():
        everywhere.update(map(posixpath.basename, names))
    missing = everywhere.difference(map(posixpath.basename, by_abi[abi]))
    if missing:
        folder = posixpath.dirname(by_abi[abi][0])
        cause = f"lacks {listing(sorted(missing), 8)}, which another ABI has"
        remedy = "add it, unless only that ABI loads it"
        yield Finding("warning", "missing-library", folder, cause, remedy)


def _check_zip_alignment(package: Path, names: list[str], page_size: int) -> Iterator[Finding]:
    """A library that is stored without compression is mapped straight from the APK."""
    kilobytes = page_size // 1024
    with zipfile.ZipFile(package) as archive, package.open("rb") as file:
        for member in archive.infolist():
            if member.filename not in names or member.compress_type != zipfile.ZIP_STORED:
                continue
            file.seek(member.header_offset)
            name_size, extra_size = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
            content_offset = file.tell() + name_size + extra_size
            if content_offset % page_size:
                cause = (
                    f"does not start on a {kilobytes} KB boundary of the APK, "
                    "so it loads only if extracted"
                )
                remedy = f"align the APK with `zipalign -P {kilobytes} 4`"
                yield Finding("warning", "page-size", member.filename, cause, remedy)
