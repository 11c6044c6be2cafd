"""This module has gdb read the backtrace from a core dump that qemu wrote."""

import os
import re
from pathlib import Path
from typing import Any

from buildctl.core import process
from buildctl.devices.bundles import UnpackedBundle
from buildctl.devices.debugging import gdb, sources
from buildctl.devices.debugging.gdb import GdbTarget
from buildctl.store.context import Context

MAX_FRAMES = 64
_CURRENT_SIGNAL = slice(12, 14)
"""This is the place of `pr_cursig` in a thread's NT_PRSTATUS note."""


def backtrace(context: Context, bundle: UnpackedBundle, target: GdbTarget, core: Path) -> list[str]:
    """Return the backtrace of the thread that crashed. The dump is changed on the way."""
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    try:
        with core.open("r+b") as file:
            elf = ELFFile(file)
            thread = _crashed_thread(elf)
            _hide_empty_segments(elf)
    except ELFError:
        # qemu leaves the file empty if the dump would be too large.
        return []
    commands = [
        *target.commands,
        "set print frame-arguments none",
        f"thread {thread}",
        "echo backtrace:\\n",
        f"backtrace {MAX_FRAMES}",
    ]
    command = gdb.command_line(context, bundle, target.gdb, commands)
    command += ["--batch", "--nx", target.program, core]
    output = process.run(command, env=os.environ | target.gdb.environment, check=False).stdout
    stack = output.partition("backtrace:\n")[2]
    stack = stack.replace(f"{sources.BUILD_FOLDER}/", "")
    stack = re.sub(r"\) from /.*/", ") from ", stack)
    return re.findall(r"^#\d.*", stack, re.MULTILINE)


def _crashed_thread(elf: Any) -> int:
    """Return gdb's number for the thread with the signal. gdb expects it first, unlike qemu."""
    threads = []
    for segment in elf.iter_segments("PT_NOTE"):
        threads += [note for note in segment.iter_notes() if note["n_type"] == "NT_PRSTATUS"]
    for number, note in enumerate(threads, start=1):
        if any(note["n_descdata"][_CURRENT_SIGNAL]):
            return number
    return 1


def _hide_empty_segments(elf: Any) -> None:
    """Mark the parts of memory that qemu left out as unused.

    gdb would read them as zeros, conclude that the dump is another program's, and load no symbols.
    """
    for index, segment in enumerate(elf.iter_segments()):
        if segment["p_filesz"] == 0:
            # A segment's header starts with its type, and zero is PT_NULL.
            elf.stream.seek(elf["e_phoff"] + index * elf["e_phentsize"])
            elf.stream.write(bytes(4))
