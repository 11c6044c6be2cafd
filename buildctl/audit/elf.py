"""What a loader sees in an ELF file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from buildctl.audit.binary import Damaged

MAGIC = b"\x7fELF"
IDENTITY_SIZE = 20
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
ACCELERATORS = {"amdgpu", "ascend", "bpf", "cuda", "hexagon"}
"""Machines whose code a program hands to a driver, so that it belongs beside code for any CPU."""


@dataclass(frozen=True)
class Section:
    name: str
    kind: str | int
    offset: int
    size: int
    link: int


@dataclass(frozen=True)
class Need:
    """A symbol version that a file asks of a library."""

    library: str
    version: str
    index: int


@dataclass(frozen=True)
class Elf:
    path: Path
    machine: str
    kind: Literal["program", "library", "other"]
    """Objects and separate debug files are `other`: nothing loads them."""
    flags: int = 0
    sections: list[Section] = field(default_factory=list)
    alignment: int = 0
    interpreter: str = ""
    fixed_address: bool = False
    executable_stack: bool = False
    android_api: int = 0
    soname: str = ""
    needed: list[str] = field(default_factory=list)
    runpath: list[str] = field(default_factory=list)
    rpath: list[str] = field(default_factory=list)
    text_relocations: bool = False
    needs: list[Need] = field(default_factory=list)
    versions: frozenset[str] = frozenset()
    """The symbol versions that it defines."""

    @property
    def system(self) -> str:
        """`android`, `linux` (glibc) or `musl`; empty if nothing in the file tells."""
        if "musl" in self.interpreter or any(name.startswith("libc.musl") for name in self.needed):
            return "musl"
        if "libc.so.6" in self.needed or any(
            need.version.startswith("GLIBC_") for need in self.needs
        ):
            return "linux"
        bionic = self.interpreter.startswith("/system/") or {
            "libm.so",
            "libdl.so",
            "liblog.so",
        } & set(self.needed)
        return "android" if self.android_api or bionic else ""


def machine_of(start: bytes) -> str:
    """The machine, from a file's first 20 bytes."""
    if len(start) < 20 or start[4] not in (1, 2) or start[5] not in (1, 2):
        raise Damaged("its ELF header is cut short or not valid")
    little = start[5] == 1
    number, bits = int.from_bytes(start[18:20], "little" if little else "big"), 32 * start[4]
    name = _MACHINES.get((number, bits), f"{bits}-bit machine {number}")
    return name if little else f"big-endian {name}"
