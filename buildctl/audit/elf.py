"""The facts about an ELF file that decide whether it loads."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from buildctl.audit.binary import DamagedFileError

MAGIC = b"\x7fELF"
IDENTITY_SIZE = 20
"""This many bytes at the start of a file tell its machine."""

ACCELERATORS = {"amdgpu", "ascend", "bpf", "cuda", "hexagon"}
"""A program hands code for these machines to a driver, so it belongs beside code for any CPU."""

_MACHINES = {
    (3, 32): "x86",
    (40, 32): "arm",
    (62, 64): "x86_64",
    (164, 32): "hexagon",
    (183, 64): "aarch64",
    (190, 64): "cuda",
    (21, 64): "ppc64",
    (22, 64): "s390x",
    (224, 64): "amdgpu",
    (243, 64): "riscv64",
    (247, 64): "bpf",
    (0x1029, 64): "ascend",
}
_BIONIC_LIBRARIES = {"libdl.so", "liblog.so", "libm.so"}


@dataclass(frozen=True)
class ElfSection:
    """One section of a file. `link` is the index of the section that it refers to."""

    name: str
    kind: str | int
    offset: int
    size: int
    link: int


@dataclass(frozen=True)
class VersionNeed:
    """A symbol version that a file asks of a library. Its symbols refer to it by `index`."""

    library: str
    version: str
    index: int


@dataclass(frozen=True)
class Elf:
    """A program, a shared library or another ELF file, as the loader sees it."""

    path: Path
    machine: str
    kind: Literal["program", "library", "other"]
    """Object files and separate debug files are `other`, since nothing loads them."""
    flags: int = 0
    sections: list[ElfSection] = field(default_factory=list)
    alignment: int = 0
    interpreter: str = ""
    fixed_address: bool = False
    executable_stack: bool = False
    tls_size: int = 0
    """The bytes of thread-local storage that it defines."""
    android_api: int = 0
    soname: str = ""
    needed: list[str] = field(default_factory=list)
    runpath: list[str] = field(default_factory=list)
    rpath: list[str] = field(default_factory=list)
    text_relocations: bool = False
    needed_versions: list[VersionNeed] = field(default_factory=list)
    defined_versions: dict[int, str] = field(default_factory=dict)
    """The symbol versions that it defines, by their index."""

    @property
    def system(self) -> str:
        """Return `android`, `linux` (glibc) or `musl`, or nothing if the file does not tell."""
        needs_musl = any(name.startswith("libc.musl") for name in self.needed)
        if needs_musl or "musl" in self.interpreter:
            return "musl"
        needs_glibc = any(need.version.startswith("GLIBC_") for need in self.needed_versions)
        if needs_glibc or "libc.so.6" in self.needed:
            return "linux"
        needs_bionic = not _BIONIC_LIBRARIES.isdisjoint(self.needed)
        if needs_bionic or self.android_api or self.interpreter.startswith("/system/"):
            return "android"
        return ""

    @property
    def is_linkable(self) -> bool:
        """Tell whether this is a library to link with, and not a module for dlopen alone."""
        return bool(self.soname) and self.path.name.startswith("lib")

    def is_loadable_on(self, machine: str) -> bool:
        """Tell whether this is a program or a shared library for that machine."""
        return self.machine == machine and self.kind != "other"


def machine_of(start: bytes) -> str:
    """Name the machine that a file is for, given its first `IDENTITY_SIZE` bytes."""
    if len(start) < IDENTITY_SIZE or start[4] not in (1, 2) or start[5] not in (1, 2):
        raise DamagedFileError("its ELF header is cut short or not valid")
    bits = 32 * start[4]
    is_little_endian = start[5] == 1
    number = int.from_bytes(start[18:20], "little" if is_little_endian else "big")
    name = _MACHINES.get((number, bits), f"{bits}-bit machine {number}")
    if is_little_endian:
        return name
    return f"big-endian {name}"
