"""Checks AscendC kernels, whose code lies in sections named `.ascend.kernel.SOC.TARGET`."""

import fnmatch
import struct
from collections.abc import Iterator, Sequence

from buildctl.audit import chips, elf, symbols
from buildctl.audit.binary import DamagedFileError, mapped, piece, require
from buildctl.audit.elf import Elf, ElfSection
from buildctl.audit.findings import Finding, Severity, listing
from buildctl.audit.target import AuditTarget
from buildctl.audit.tree import FileTree

_SECTION_PREFIX = ".ascend.kernel."
_LAUNCHER_PREFIX = "aclrtlaunch_"
# A section begins with a version and the count of its entries. Each entry has a type, the room
# that its image takes and the image's own length, and then the image.
_SECTION_HEADER = struct.Struct("<4xI")
_ENTRY_HEADER = struct.Struct("<4xII")


def is_used(tree: FileTree) -> bool:
    """Tell whether any file of a tree holds kernels."""
    return any(_kernel_sections(file) for file in tree.elves.values())


def check(tree: FileTree, target: AuditTarget) -> Iterator[Finding]:
    """Check that the device code is whole, is for the target's chip, and has each kernel."""
    holders = {name: file for name, file in tree.elves.items() if _kernel_sections(file)}
    for name, file in holders.items():
        try:
            for section in _kernel_sections(file):
                _require_sound_images(file, section)
        except DamagedFileError as damage:
            cause = f"has device code that cannot be used: {damage}"
            yield Finding("error", "damaged", name, cause, "build it again")
        if target.soc:
            yield from _check_chip(name, file, target.soc)
    if target.kernels:
        yield from _check_kernels(holders, target.kernels)


def _kernel_sections(file: Elf) -> list[ElfSection]:
    return [section for section in file.sections if section.name.startswith(_SECTION_PREFIX)]


def _require_sound_images(file: Elf, section: ElfSection) -> None:
    with mapped(file.path) as data:
        content = data[section.offset : section.offset + section.size]
    [count] = _SECTION_HEADER.unpack(piece(content, 0, _SECTION_HEADER.size, "its header"))
    if not count:
        raise DamagedFileError("there is none in its section")
    position = _SECTION_HEADER.size
    for _ in range(count):
        header = piece(content, position, _ENTRY_HEADER.size, "an entry")
        room, length = _ENTRY_HEADER.unpack(header)
        position += _ENTRY_HEADER.size
        require(content, position, length, "a kernel")
        start = content[position : position + min(room, length, elf.IDENTITY_SIZE)]
        if not start.startswith(elf.MAGIC) or elf.machine_of(start) != "ascend":
            raise DamagedFileError("it is not code for an Ascend chip")
        position += room


def _check_chip(name: str, file: Elf, soc: str) -> Iterator[Finding]:
    built_for = set()
    for section in _kernel_sections(file):
        built_for.add(section.name.removeprefix(_SECTION_PREFIX).partition(".")[0])
    if any(chips.same(soc, other) for other in built_for):
        return
    severity: Severity = "error"
    cause = f"has kernels for {listing(sorted(built_for))}, not for {soc}"
    known = chips.load("ascend")
    family = known.family(soc)
    if family and family in map(known.family, built_for):
        severity = "warning"
        cause += ", though the two have the same kind of core"
    yield Finding(severity, "wrong-soc", name, cause, f"build it with SOC_VERSION={soc}")


def _check_kernels(holders: dict[str, Elf], wanted: Sequence[str]) -> Iterator[Finding]:
    kernels = set()
    for file in holders.values():
        for symbol in symbols.defined(file):
            if symbol.startswith(_LAUNCHER_PREFIX):
                kernels.add(symbol.removeprefix(_LAUNCHER_PREFIX))
    missing = [pattern for pattern in wanted if not fnmatch.filter(kernels, pattern)]
    if not missing:
        return
    cause = f"lacks the kernel {listing(missing, 8)}; "
    if kernels:
        cause += f"it has {listing(sorted(kernels), 8)}"
    else:
        cause += "no shared library there has device code"
    remedy = "add its source to ascendc_library(), and build with RUN_MODE npu or sim"
    yield Finding("error", "missing-kernel", next(iter(holders), "."), cause, remedy)
