"""Checks Qualcomm's NPU libraries, which come in pairs.

A stub runs on the CPU and calls the skel of the same name, which runs on the Hexagon.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from buildctl.audit import chips
from buildctl.audit.binary import mapped
from buildctl.audit.elf import Elf
from buildctl.audit.findings import Finding, listing
from buildctl.audit.target import AuditTarget
from buildctl.audit.tree import FileTree

_FILE_NAME = re.compile(r"(?P<backend>lib\w+)(?P<version>V\d\d)(?P<role>Stub|Skel)\.so")
_RELEASE_LABEL = b"AISW_VERSION: "
_RELEASE = re.compile(rb"[\d.]+")


@dataclass(frozen=True)
class _Library:
    """A stub or a skel. libQnnHtpV73Stub.so has the backend libQnnHtp and the version V73."""

    name: str
    backend: str
    version: str

    @property
    def stem(self) -> str:
        """Return what the names of a stub and its skel have in common."""
        return self.backend + self.version

    @property
    def folder(self) -> str:
        """Return the folder in the tree, which is empty at its top."""
        return posixpath.dirname(self.name)

    @property
    def sdk_folder(self) -> str:
        """Return the folder in which the SDK keeps the skel."""
        return f"lib/hexagon-{self.version.lower()}/unsigned"


def is_used(tree: FileTree) -> bool:
    """Tell whether a tree has any stub or skel."""
    return bool(_find(tree, "Stub") or _find(tree, "Skel"))


def check(tree: FileTree, target: AuditTarget) -> Iterator[Finding]:
    """Check that stubs and skels pair up, can be found, and are for the target's chip."""
    stubs = _find(tree, "Stub")
    skels = _find(tree, "Skel")
    for skel in skels:
        yield from _check_skel_code(skel, tree.elves[skel.name])
    if not tree.alone:
        for stub in stubs:
            yield from _check_stub(tree, stub, skels)
        yield from _check_skels_are_called(skels, stubs)
        yield from _check_search_path(skels, target)
    if target.soc and (skels or stubs):
        yield from _check_chip(skels or stubs, target.soc)


def _find(tree: FileTree, role: str) -> list[_Library]:
    found = []
    for name in tree.elves:
        match = _FILE_NAME.fullmatch(posixpath.basename(name))
        if match and match["role"] == role:
            found.append(_Library(name, match["backend"], match["version"]))
    return found


def _check_skel_code(skel: _Library, file: Elf) -> Iterator[Finding]:
    remedy = f"take it from the SDK's {skel.sdk_folder}"
    # The flags spell the version in hexadecimal digits: 0x73 is V73.
    built_for = file.flags & 0xFF
    if file.machine != "hexagon":
        cause = f"is for {file.machine}, and a skel runs on the Hexagon"
        yield Finding("error", "wrong-machine", skel.name, cause, remedy)
    elif built_for > int(skel.version.removeprefix("V"), 16):
        cause = f"holds code for Hexagon V{built_for:x}, whatever its name says"
        yield Finding("error", "wrong-soc", skel.name, cause, remedy)


def _check_stub(tree: FileTree, stub: _Library, skels: list[_Library]) -> Iterator[Finding]:
    """Check that a stub has its skel, and that the libraries it works with are of its release."""
    own_skels = [skel for skel in skels if skel.stem == stub.stem]
    if not own_skels:
        cause = f"calls {stub.stem}Skel.so, which is not there"
        remedy = f"add it from the SDK's {stub.sdk_folder}"
        yield Finding("error", "missing-skel", stub.name, cause, remedy)

    beside = [skel for skel in own_skels if skel.folder == stub.folder]
    partners = [skel.name for skel in beside or own_skels]
    backend = posixpath.join(stub.folder, stub.backend)
    partners += [name for name in (f"{backend}.so", f"{backend}Prepare.so") if name in tree.elves]
    release = _sdk_release(tree.elves[stub.name])
    if not release:
        return
    for partner in partners:
        other_release = _sdk_release(tree.elves[partner])
        if other_release and other_release != release:
            cause = f"is from QNN {release}, and {partner} is from {other_release}"
            remedy = "take all the QNN libraries from one SDK"
            yield Finding("error", "mixed-sdk", stub.name, cause, remedy)


def _sdk_release(file: Elf) -> str:
    with mapped(file.path) as data:
        start = data.find(_RELEASE_LABEL)
        if start < 0:
            return ""
        match = _RELEASE.match(data[start + len(_RELEASE_LABEL) : start + 64])
    return match[0].decode() if match else ""


def _check_skels_are_called(skels: list[_Library], stubs: list[_Library]) -> Iterator[Finding]:
    called = {stub.stem for stub in stubs}
    for skel in skels:
        if skel.stem not in called:
            cause = f"is called only by {skel.stem}Stub.so, which is not there"
            remedy = "add the stub, or leave the skel out"
            yield Finding("warning", "missing-stub", skel.name, cause, remedy)


def _check_search_path(skels: list[_Library], target: AuditTarget) -> Iterator[Finding]:
    if "ADSP_LIBRARY_PATH" not in target.environment:
        return
    searched = set(map(posixpath.normpath, target.bundle_paths("ADSP_LIBRARY_PATH", ";")))
    for skel in skels:
        folder = skel.folder or "."
        if folder not in searched:
            cause = "is in no folder of ADSP_LIBRARY_PATH"
            remedy = f"put $(bundle)/{folder} in it; its folders are joined by `;`, never by `:`"
            yield Finding("error", "unreachable-library", skel.name, cause, remedy)


def _check_chip(libraries: list[_Library], soc: str) -> Iterator[Finding]:
    name = libraries[0].name
    versions = sorted({library.version for library in libraries})
    wanted = chips.load("hexagon").family(soc)
    if not wanted:
        cause = f"was not checked against {soc}, whose Hexagon version is not known"
        remedy = "check the chip's name, such as SM8650"
        yield Finding("warning", "unknown-soc", name, cause, remedy)
    elif wanted not in versions:
        cause = (
            f"will not run on {soc}, which has Hexagon {wanted}; "
            f"there is code only for {listing(versions, 6)}"
        )
        remedy = f"ship the stub and the skel for {wanted}"
        yield Finding("error", "wrong-soc", name, cause, remedy)
