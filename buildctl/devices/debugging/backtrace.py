"""This module turns the addresses of a crashed program's call stack into functions and lines."""

import itertools
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from buildctl.core import process
from buildctl.devices.bundles import UnpackedBundle
from buildctl.devices.debugging import crash_handler, sources, symbols
from buildctl.inputs import conda
from buildctl.store.context import Context

_REPORT_LINE = re.compile(r"^([0-9a-f]{16}) (.*)$", re.MULTILINE)
_TOMBSTONE_LINE = re.compile(r"#\d+ pc ([0-9a-f]+) +(\S+)(?: \((?!BuildId|offset )(.+?)\+\d+\))?")
_SOURCE_LINE = re.compile(r"[^?].*:[1-9]\d*")
_BINUTILS = {"aarch64": "binutils_impl_linux-aarch64", "x86_64": "binutils_impl_linux-64"}


@dataclass(frozen=True)
class StackFrame:
    """This is one call on the stack, as the device reports it."""

    file: str
    """The path on the device of the program or library."""
    address: int
    """The address within that file."""
    function: str = ""


@dataclass(frozen=True)
class _Place:
    """This is what the symbols say about an address. An inlined call is a place of its own."""

    function: str
    source_line: str = ""


def binutils_specs(arch: str) -> tuple[str, ...]:
    """Return the conda package with addr2line, for a store that has no toolchain."""
    return (_BINUTILS[arch],)


def parse_report(report: str, program: str) -> list[StackFrame]:
    """Read the report of the crash handler that was loaded into a program."""
    frames = []
    for address, file in _REPORT_LINE.findall(report):
        frames.append(StackFrame(posixpath.normpath(file or program), int(address, 16)))
    return frames


def parse_tombstone(log: str, pid: str) -> list[StackFrame]:
    """Read a process's last crash from Android's crash log."""
    for tombstone in reversed(log.split("*** *** ***")):
        if f"pid: {pid}, tid: " in tombstone:
            stack = tombstone.partition("backtrace:")[2]
            lines = _TOMBSTONE_LINE.findall(stack)
            return [StackFrame(file, int(address, 16), name) for address, file, name in lines]
    return []


def describe(
    context: Context,
    bundle: UnpackedBundle,
    frames: Sequence[StackFrame],
    root: str,
    system: Path | None,
) -> list[str]:
    """Return the lines of a backtrace.

    `root` is the bundle's folder on the device. `system` is the local folder that has the
    device's own libraries, if there is one.
    """
    if not frames:
        return []
    addr2line = _addr2line(context, bundle)
    debug_folder = symbols.debug_folder(context, bundle)
    lines: list[str] = []
    # A stack that overflowed holds one frame many times.
    for frame, repeats in itertools.groupby(frames):
        name = posixpath.basename(frame.file)
        local_file = system and system / frame.file.lstrip("/")
        if frame.file.startswith(f"{root}/"):
            name = frame.file.removeprefix(f"{root}/")
            local_file = bundle.folder / name
        places = []
        if local_file and local_file.is_file():
            places = _look_up(addr2line, local_file, frame.address, debug_folder)
        for place in places or [_Place(frame.function or "??")]:
            at = place.source_line and f" at {place.source_line}"
            lines.append(f"#{len(lines)} {place.function}{at} ({name}+{frame.address:#x})")
        count = len(list(repeats))
        if count > 1:
            lines[-1] += f", {count} times"
    return [_printable(line) for line in lines]


def _addr2line(context: Context, bundle: UnpackedBundle) -> Path:
    installed = crash_handler.installed_tool(context, bundle, "addr2line")
    if installed:
        return installed
    arch = bundle.platform.arch
    prefix = conda.environment(context, binutils_specs(arch), f"binutils for {arch}")
    return prefix / "bin" / f"{arch}-conda-linux-gnu-addr2line"


def _look_up(addr2line: Path, file: Path, address: int, debug_folder: Path | None) -> list[_Place]:
    """Return the function at an address of a file, followed by those that it is inlined into."""
    file_with_symbols = _file_with_symbols(file, address, debug_folder)
    if file_with_symbols is None:
        return []
    options = ["--functions", "--inlines", "--demangle", f"--exe={file_with_symbols}"]
    output = process.run([addr2line, *options, hex(address)], check=False).stdout.splitlines()
    places = []
    for function, position in zip(output[::2], output[1::2], strict=False):
        source_line = _SOURCE_LINE.match(position)
        places.append(_Place(function, sources.shorten(source_line[0]) if source_line else ""))
    return places


def _file_with_symbols(file: Path, address: int, debug_folder: Path | None) -> Path | None:
    """Return the file's debug file, or else the file itself if it can name the address."""
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    try:
        with file.open("rb") as stream:
            elf = ELFFile(stream)
            build_id = _build_id(elf)
            if debug_folder:
                debug_file = debug_folder / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"
                if debug_file.is_file():
                    return debug_file
            # In a stripped file, addr2line would name the nearest exported function instead.
            if elf.get_section_by_name(".symtab") or _is_exported(elf, address):
                return file
    except ELFError:
        pass
    return None


def _build_id(elf: Any) -> str:
    for section in elf.iter_sections("SHT_NOTE"):
        for note in section.iter_notes():
            if note["n_type"] == "NT_GNU_BUILD_ID":
                return str(note["n_desc"])
    return ""


def _is_exported(elf: Any, address: int) -> bool:
    """Tell whether an address lies in an exported function, whose name survives stripping."""
    for table in elf.iter_sections("SHT_DYNSYM"):
        for symbol in table.iter_symbols():
            if 0 <= address - symbol["st_value"] < symbol["st_size"]:
                return True
    return False


def _printable(line: str) -> str:
    """Replace control characters, which a damaged program may have put in a path."""
    return re.sub(r"[\x00-\x1f\x7f]", "?", line)
