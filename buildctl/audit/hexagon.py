"""Qualcomm's NPU libraries. A stub runs on the CPU and calls the skel of the same name, which runs on the Hexagon."""

import posixpath
import re
from collections.abc import Iterator

from buildctl.audit import chips
from buildctl.audit.binary import mapped
from buildctl.audit.elf import Elf
from buildctl.audit.findings import Finding, some
from buildctl.audit.target import Target
from buildctl.audit.tree import Tree

_HALF = re.compile(r"(?P<stem>lib\w+(?P<version>V\d\d))(?P<role>Stub|Skel)\.so")
_RELEASE = b"AISW_VERSION: "
_ONE_SDK = "take all the QNN libraries from one SDK"


def is_used(tree: Tree) -> bool:
    return bool(_halves(tree, "Stub") or _halves(tree, "Skel"))


def check(tree: Tree, target: Target) -> Iterator[Finding]:
    stubs, skels = _halves(tree, "Stub"), _halves(tree, "Skel")
    for name, half in skels.items():
        yield from _skel(name, tree.elves[name], half["version"])
    if not tree.alone:
        yield from _pairs(tree, stubs, skels)
        yield from _skel_path(skels, target)
    if target.soc and (halves := skels or stubs):
        yield from _chip(halves, target.soc)


def _halves(tree: Tree, role: str) -> dict[str, re.Match[str]]:
    matches = {name: _HALF.fullmatch(posixpath.basename(name)) for name in tree.elves}
    return {name: match for name, match in matches.items() if match and match["role"] == role}


def _skel(name: str, file: Elf, version: str) -> Iterator[Finding]:
    remedy = f"take it from the SDK's lib/hexagon-{version.lower()}/unsigned"
    # The flags spell the version in hexadecimal digits: 0x73 is V73.
    built_for = f"V{file.flags & 0xFF:x}"
    if file.machine != "hexagon":
        yield Finding(
            "error",
            "wrong-machine",
            name,
            f"is for {file.machine}, and a skel runs on the Hexagon",
            remedy,
        )
    elif int(version[1:], 16) < file.flags & 0xFF:
        yield Finding(
            "error",
            "wrong-soc",
            name,
            f"holds code for Hexagon {built_for}, whatever its name says",
            remedy,
        )


def _pairs(
    tree: Tree, stubs: dict[str, re.Match[str]], skels: dict[str, re.Match[str]]
) -> Iterator[Finding]:
    for name, half in stubs.items():
        folder = posixpath.dirname(name)
        own = [skel for skel in skels if skels[skel]["stem"] == half["stem"]]
        if not own:
            cause = f"calls {half['stem']}Skel.so, which is not there"
            remedy = f"add it from the SDK's lib/hexagon-{half['version'].lower()}/unsigned"
            yield Finding("error", "missing-skel", name, cause, remedy)
        backend = posixpath.join(folder, half["stem"].removesuffix(half["version"]))
        callers = [
            caller for caller in (f"{backend}.so", f"{backend}Prepare.so") if caller in tree.elves
        ]
        release = _release(tree.elves[name])
        for other in [
            *([skel for skel in own if posixpath.dirname(skel) == folder] or own),
            *callers,
        ]:
            if release and (theirs := _release(tree.elves[other])) not in ("", release):
                cause = f"is from QNN {release}, and {other} is from {theirs}"
                yield Finding("error", "mixed-sdk", name, cause, _ONE_SDK)
    called = {half["stem"] for half in stubs.values()}
    for name, half in skels.items():
        if half["stem"] not in called:
            cause = f"is called only by {half['stem']}Stub.so, which is not there"
            yield Finding(
                "warning", "missing-stub", name, cause, "add the stub, or leave the skel out"
            )


def _release(file: Elf) -> str:
    with mapped(file.path) as data:
        start = data.find(_RELEASE)
        found = (
            re.match(rb"[\d.]+", data[start + len(_RELEASE) : start + 64]) if start >= 0 else None
        )
    return found[0].decode() if found else ""


def _skel_path(skels: dict[str, re.Match[str]], target: Target) -> Iterator[Finding]:
    if "ADSP_LIBRARY_PATH" not in target.environment:
        return
    searched = {posixpath.normpath(folder) for folder in target.folders("ADSP_LIBRARY_PATH", ";")}
    for name in skels:
        if (folder := posixpath.dirname(name) or ".") not in searched:
            remedy = f"put $(bundle)/{folder} in it; its folders are joined by `;`, never by `:`"
            yield Finding(
                "error", "unreachable-library", name, "is in no folder of ADSP_LIBRARY_PATH", remedy
            )


def _chip(halves: dict[str, re.Match[str]], soc: str) -> Iterator[Finding]:
    versions = sorted({half["version"] for half in halves.values()})
    first, wanted = next(iter(halves)), chips.load("hexagon").family(soc)
    if not wanted:
        cause = f"was not checked against {soc}, whose Hexagon version is not known"
        yield Finding(
            "warning", "unknown-soc", first, cause, "check the chip's name, such as SM8650"
        )
    elif wanted not in versions:
        cause = f"will not run on {soc}, which has Hexagon {wanted}; there is code only for {some(versions, 6)}"
        yield Finding(
            "error", "wrong-soc", first, cause, f"ship the stub and the skel for {wanted}"
        )
