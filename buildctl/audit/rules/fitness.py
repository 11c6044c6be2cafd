"""Checks that each file, taken alone, suits the device."""

import posixpath
import re
from collections.abc import Iterator

from buildctl.audit.ar import StaticArchive
from buildctl.audit.binary import DamagedFileError, mapped
from buildctl.audit.elf import ACCELERATORS, Elf
from buildctl.audit.findings import Finding, listing
from buildctl.audit.tree import FileTree
from buildctl.recipe.platform import Platform

_LIBRARY_NAME = re.compile(r"\.so(\.\d+)*$")
_LINKER_SCRIPT = re.compile(rb"\b(GROUP|INPUT) ?\(")
_SYSTEMS = {"android": "Android", "linux": "Linux with glibc", "musl": "Linux with musl"}
_WRONG_TOOLCHAIN = (
    "build it with the platform's toolchain, or leave it out if it is a tool for the build machine"
)
_WRONG_MACHINE = f"{_WRONG_TOOLCHAIN}; list code for a coprocessor under `checks.firmware`"


def check(tree: FileTree, platform: Platform) -> Iterator[Finding]:
    """Check each file's soundness, its machine and system, and what their loaders refuse."""
    for name in tree.regular:
        file = tree.binary(name)
        if isinstance(file, DamagedFileError):
            cause = f"cannot be used: {file}"
            yield Finding("error", "damaged", name, cause, "build or fetch it again")
        elif isinstance(file, StaticArchive):
            yield from _check_archive(name, file, platform)
        elif isinstance(file, Elf):
            yield from _check_elf(name, file, platform)
        elif _LIBRARY_NAME.search(name) and name not in tree.firmware:
            yield from _check_linker_script(tree, name)


def _check_archive(name: str, archive: StaticArchive, platform: Platform) -> Iterator[Finding]:
    for machine, members in archive.members_by_machine.items():
        if machine != platform.arch and machine not in ACCELERATORS:
            cause = f"has members for {machine}, not {platform.arch}: {listing(members)}"
            yield Finding("error", "wrong-machine", name, cause, _WRONG_MACHINE)


def _check_elf(name: str, file: Elf, platform: Platform) -> Iterator[Finding]:
    if file.machine in ACCELERATORS:
        return
    if file.machine != platform.arch:
        cause = f"is for {file.machine}, not {platform.arch}"
        yield Finding("error", "wrong-machine", name, cause, _WRONG_MACHINE)
    elif file.system not in ("", platform.os):
        cause = f"is for {_SYSTEMS[file.system]}, and {platform.name} is {_SYSTEMS[platform.os]}"
        yield Finding("error", "wrong-system", name, cause, _WRONG_TOOLCHAIN)
    elif file.kind != "other":
        yield from _check_page_size(name, file, platform)
        if platform.os == "android":
            yield from _check_for_android(name, file, platform)
        else:
            yield from _check_for_linux(name, file, platform)


def _check_linker_script(tree: FileTree, name: str) -> Iterator[Finding]:
    """A linker script is the only text that has a reason to be named like a library."""
    with mapped(tree.root / name) as data:
        start = data[:4096]
    if not _LINKER_SCRIPT.search(start):
        cause = "is named like a library, but is no ELF file"
        remedy = (
            "if it is to be loaded, fetch it again: "
            "it may be a Git LFS pointer, or a link saved as text"
        )
        yield Finding("warning", "damaged", name, cause, remedy)


def _check_page_size(name: str, file: Elf, platform: Platform) -> Iterator[Finding]:
    if file.alignment < platform.page_size:
        cause = (
            f"is aligned for {file.alignment / 1024:g} KB pages, "
            f"and will not load where {platform.name} has {platform.page_size / 1024:g} KB pages"
        )
        remedy = (
            f"link it with -Wl,-z,max-page-size={platform.page_size}, "
            "or lower `page-size` in a platform of your own"
        )
        yield Finding("error", "page-size", name, cause, remedy)


def _check_for_android(name: str, file: Elf, platform: Platform) -> Iterator[Finding]:
    if file.android_api > platform.api:
        cause = f"was built for API level {file.android_api}; {platform.name} has {platform.api}"
        remedy = f"build it for API level {platform.api}, or set `device.api: {file.android_api}`"
        yield Finding("error", "android-api", name, cause, remedy)
    if file.text_relocations:
        cause = "has text relocations, which Android refuses"
        yield Finding("error", "text-relocations", name, cause, "use -fPIC")
    if file.fixed_address and file.interpreter:
        cause = "is not position-independent, which Android refuses"
        remedy = "compile it with -fPIE, and link it with -pie"
        yield Finding("error", "not-pie", name, cause, remedy)


def _check_for_linux(name: str, file: Elf, platform: Platform) -> Iterator[Finding]:
    folder, loader = posixpath.split(file.interpreter)
    is_standard = folder.removeprefix("/usr") in ("/lib", "/lib64") and platform.has(loader)
    if file.kind == "program" and file.interpreter and not is_standard:
        cause = f"is started by {file.interpreter}, which {platform.name} does not have"
        yield Finding("error", "interpreter", name, cause, "link it without --dynamic-linker")
    if file.kind == "library" and file.executable_stack:
        cause = "asks for an executable stack, which dlopen refuses from glibc 2.41 on"
        yield Finding("warning", "executable-stack", name, cause, "link it with -Wl,-z,noexecstack")
