"""AscendC kernels. A library holds their device code in sections named `.ascend.kernel.SOC.TARGET`."""

import fnmatch
import struct
from collections.abc import Iterator

from buildctl.audit import chips, elf, symbols
from buildctl.audit.binary import Damaged, mapped, piece, require
from buildctl.audit.elf import Elf, Section
from buildctl.audit.findings import Finding, some
from buildctl.audit.target import Target
from buildctl.audit.tree import Tree

_SECTION = ".ascend.kernel."
_LAUNCHER = "aclrtlaunch_"
_HEAD = struct.Struct("<4xI")  # after a version, the count of entries
_ENTRY = struct.Struct("<4xII")  # after a type, the room that the image takes and its own length


def is_used(tree: Tree) -> bool:
    return any(_sections(file) for file in tree.elves.values())


def check(tree: Tree, target: Target) -> Iterator[Finding]:
    holders = {name: file for name, file in tree.elves.items() if _sections(file)}
    for name, file in holders.items():
        try:
            for section in _sections(file):
                _check_images(file, section)
        except Damaged as damage:
            yield Finding(
                "error",
                "damaged",
                name,
                f"has device code that cannot be used: {damage}",
                "build it again",
            )
        if target.soc:
            yield from _chip(name, file, target.soc)
    if target.kernels:
        yield from _kernels(holders, target)


def _sections(file: Elf) -> list[Section]:
    return [section for section in file.sections if section.name.startswith(_SECTION)]


def _check_images(file: Elf, section: Section) -> None:
    with mapped(file.path) as data:
        content = data[section.offset : section.offset + section.size]
    (count,) = _HEAD.unpack(piece(content, 0, _HEAD.size, "its header"))
    if not count:
        raise Damaged("there is none in its section")
    position = _HEAD.size
    for _ in range(count):
        room, length = _ENTRY.unpack(piece(content, position, _ENTRY.size, "an entry"))
        position += _ENTRY.size
        require(content, position, length, "a kernel")
        start = content[position : position + min(room, length, 20)]
        if not start.startswith(elf.MAGIC) or elf.machine_of(start) != "ascend":
            raise Damaged("it is not code for an Ascend chip")
        position += room


def _chip(name: str, file: Elf, soc: str) -> Iterator[Finding]:
    built_for = sorted(
        {section.name.removeprefix(_SECTION).partition(".")[0] for section in _sections(file)}
    )
    if any(chips.same(soc, other) for other in built_for):
        return
    known = chips.load("ascend")
    cause, remedy = (
        f"has kernels for {some(built_for)}, not for {soc}",
        f"build it with SOC_VERSION={soc}",
    )
    if (family := known.family(soc)) and family in map(known.family, built_for):
        yield Finding(
            "warning",
            "wrong-soc",
            name,
            f"{cause}, though the two have the same kind of core",
            remedy,
        )
    else:
        yield Finding("error", "wrong-soc", name, cause, remedy)


def _kernels(holders: dict[str, Elf], target: Target) -> Iterator[Finding]:
    defined = (symbol for file in holders.values() for symbol in symbols.defined(file))
    kernels = sorted(
        {symbol.removeprefix(_LAUNCHER) for symbol in defined if symbol.startswith(_LAUNCHER)}
    )
    if missing := [pattern for pattern in target.kernels if not fnmatch.filter(kernels, pattern)]:
        found = (
            f"it has {some(kernels, 8)}" if kernels else "no shared library there has device code"
        )
        cause = f"lacks the kernel {some(missing, 8)}; {found}"
        remedy = "add its source to ascendc_library(), and build with RUN_MODE npu or sim"
        yield Finding("error", "missing-kernel", next(iter(holders), "."), cause, remedy)
