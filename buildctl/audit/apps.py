"""Android's APK and AAR files, which keep their libraries in one folder for each ABI."""

import posixpath
import re
import struct
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from buildctl.audit import rules
from buildctl.audit.findings import Finding, some
from buildctl.audit.target import Target
from buildctl.audit.tree import Tree

_MACHINES = {
    "arm64-v8a": "aarch64",
    "x86_64": "x86_64",
    "armeabi-v7a": "arm",
    "armeabi": "arm",
    "x86": "x86",
}
_FOLDER = re.compile(rf"(?:lib|jni)/({'|'.join(_MACHINES)})/[^/]+")
_LENGTHS = struct.Struct(
    "<26xHH"
)  # of the name and the extra field, in a zip member's local header


def check(tree: Tree, target: Target, package: Path, *, every_abi: bool) -> Iterator[Finding]:
    platform = target.platform
    abis: dict[str, list[str]] = {}
    for name in tree.regular:
        if match := _FOLDER.fullmatch(name):
            abis.setdefault(match[1], []).append(name)
    own = [abi for abi in abis if _MACHINES[abi] == platform.arch]
    if abis and (platform.os != "android" or not (own or every_abi)):
        cause = f"has libraries for Android on {some(abis, 5)}, and none for {platform.name}"
        yield Finding(
            "error",
            "wrong-machine",
            ".",
            cause,
            "add the device's ABI to abiFilters, and build again",
        )
        return
    is_app = package.suffix.lower() == ".apk"
    for abi in abis if every_abi else own:
        # Only 64-bit devices have large pages.
        page_size = platform.page_size if "64" in abi else 4096
        device = target.having(arch=_MACHINES[abi], page_size=page_size)
        if abi not in own:
            device = replace(device.having(name=f"android-{_MACHINES[abi]}"), soc="", kernels=())
        # The app that takes in an AAR may get a library from another.
        yield from rules.check(
            Tree(tree.root, abis[abi]), device, absent="error" if is_app else "warning"
        )
        if is_app:
            yield from _zip_alignment(package, abis[abi], page_size)
    for abi in own:
        everywhere = {posixpath.basename(name) for names in abis.values() for name in names}
        if missing := sorted(everywhere - {posixpath.basename(name) for name in abis[abi]}):
            cause = f"lacks {some(missing, 8)}, which another ABI has"
            folder = posixpath.dirname(abis[abi][0])
            yield Finding(
                "warning", "missing-library", folder, cause, "add it, unless only that ABI loads it"
            )


def _zip_alignment(package: Path, names: list[str], page_size: int) -> Iterator[Finding]:
    """A library that is stored without compression is mapped straight from the APK."""
    wanted = set(names)
    with zipfile.ZipFile(package) as archive, package.open("rb") as file:
        for member in archive.infolist():
            if member.filename in wanted and member.compress_type == zipfile.ZIP_STORED:
                file.seek(member.header_offset)
                if (
                    member.header_offset
                    + _LENGTHS.size
                    + sum(_LENGTHS.unpack(file.read(_LENGTHS.size)))
                ) % page_size:
                    cause = f"does not start on a {page_size >> 10} KB boundary of the APK, so it loads only if extracted"
                    remedy = f"align the APK with `zipalign -P {page_size >> 10} 4`"
                    yield Finding("warning", "page-size", member.filename, cause, remedy)
