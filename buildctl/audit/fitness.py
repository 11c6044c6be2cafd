"""Whether each file, taken alone, suits the device."""

import posixpath
import re
from collections.abc import Iterator

from buildctl.audit.ar import StaticArchive
from buildctl.audit.binary import Damaged, mapped
from buildctl.audit.elf import ACCELERATORS, Elf
from buildctl.audit.findings import Finding, some
from buildctl.audit.tree import Tree
from buildctl.recipe.platform import Platform

_LIBRARY = re.compile(r"\.so(\.\d+)*$")
_SYSTEMS = {"android": "Android", "linux": "Linux with glibc", "musl": "Linux with musl"}
_CROSS_COMPILE = (
    "build it with the platform's toolchain, or leave it out if it is a tool for the build machine"
)


def check(tree: Tree, platform: Platform) -> Iterator[Finding]:
    machine = platform.arch
    for name in tree.regular:
        match file := tree.binary(name):
            case Damaged():
                yield Finding(
                    "error", "damaged", name, f"cannot be used: {file}", "build or fetch it again"
                )
            case None if _LIBRARY.search(name):
                yield from _impostor(tree, name)
            case StaticArchive():
                for other in sorted(file.members_by_machine.keys() - ACCELERATORS - {machine}):
                    cause = f"has members for {other}, not {machine}: {some(file.members_by_machine[other])}"
                    yield Finding("error", "wrong-machine", name, cause, _CROSS_COMPILE)
            case Elf() if file.machine in ACCELERATORS:
                pass
            case Elf() if file.machine != machine:
                yield Finding(
                    "error",
                    "wrong-machine",
                    name,
                    f"is for {file.machine}, not {machine}",
                    _CROSS_COMPILE,
                )
            case Elf() if file.system not in ("", platform.os):
                cause = f"is for {_SYSTEMS[file.system]}, and {platform.name} is {_SYSTEMS[platform.os]}"
                yield Finding("error", "wrong-system", name, cause, _CROSS_COMPILE)
            case Elf() if file.kind != "other":
                yield from _pages(name, file, platform)
                yield from (_android if platform.os == "android" else _linux)(name, file, platform)


def _impostor(tree: Tree, name: str) -> Iterator[Finding]:
    with mapped(tree.root / name) as data:
        is_linker_script = bool(re.search(rb"\b(GROUP|INPUT) ?\(", data[:4096]))
    if not is_linker_script:
        remedy = "if it is to be loaded, fetch it again: it may be a Git LFS pointer, or a link saved as text"
        yield Finding(
            "warning", "damaged", name, "is named like a library, but is no ELF file", remedy
        )


def _pages(name: str, file: Elf, platform: Platform) -> Iterator[Finding]:
    if file.alignment < platform.page_size:
        aligned, pages = (f"{size / 1024:g} KB" for size in (file.alignment, platform.page_size))
        cause = f"is aligned for {aligned} pages, and will not load where {platform.name} has {pages} pages"
        remedy = f"link it with -Wl,-z,max-page-size={platform.page_size}, or lower `page-size` in a platform of your own"
        yield Finding("error", "page-size", name, cause, remedy)


def _android(name: str, file: Elf, platform: Platform) -> Iterator[Finding]:
    if file.android_api > platform.api:
        cause = f"was built for API level {file.android_api}; {platform.name} has {platform.api}"
        remedy = f"build it for API level {platform.api}, or set `device.api: {file.android_api}`"
        yield Finding("error", "android-api", name, cause, remedy)
    if file.text_relocations:
        yield Finding(
            "error",
            "text-relocations",
            name,
            "has text relocations, which Android refuses",
            "use -fPIC",
        )
    if file.fixed_address and file.interpreter:
        cause = "is not position-independent, which Android refuses"
        yield Finding(
            "error", "not-pie", name, cause, "compile it with -fPIE, and link it with -pie"
        )


def _linux(name: str, file: Elf, platform: Platform) -> Iterator[Finding]:
    folder, loader = posixpath.split(file.interpreter)
    standard = folder.removeprefix("/usr") in ("/lib", "/lib64") and platform.has(loader)
    if file.kind == "program" and file.interpreter and not standard:
        cause = f"is started by {file.interpreter}, which {platform.name} does not have"
        yield Finding("error", "interpreter", name, cause, "link it without --dynamic-linker")
    if file.kind == "library" and file.executable_stack:
        cause = "asks for an executable stack, which dlopen refuses from glibc 2.41 on"
        yield Finding("warning", "executable-stack", name, cause, "link it with -Wl,-z,noexecstack")
