"""This module sets gdb up for a bundle, and opens it on a program."""

import os
import re
import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from buildctl.core import process
from buildctl.devices.bundles import UnpackedBundle
from buildctl.devices.debugging import symbols
from buildctl.devices.debugging.gdb_install import GdbProgram
from buildctl.store.context import Context

_SETUP = Path(__file__).with_name("setup.gdb")
_STDIN, _STDERR = 0, 2
# With job control, a shell gives its command the terminal's signals and keeps them from us.
_IN_FOREGROUND = ("bash", "--norc", "-pmc", '"$@"; exit $?', "bash")


@dataclass(frozen=True)
class GdbTarget:
    """This tells gdb how to reach a program, which then waits before its first instruction."""

    gdb: GdbProgram
    program: Path
    """The program's file on this machine."""
    commands: Sequence[str]
    arguments: Sequence[str] = ()
    """The program's arguments, if gdb itself starts it."""
    interrupt: Callable[[], None] | None = None
    """This stops the program at Ctrl-C, if gdb cannot."""


def interact(
    context: Context,
    bundle: UnpackedBundle,
    target: GdbTarget,
    source_folders: Mapping[str, Path],
    folder: Path,
) -> int:
    """Hand the terminal to gdb, and return its exit status."""
    commands = [f"source {_SETUP}"]
    for build_folder, local_folder in source_folders.items():
        commands.append(f"set substitute-path {_quote(build_folder)} {_quote(local_folder)}")
    commands += target.commands
    commands.append("echo The program waits. Set breakpoints, then type `continue`.\\n")
    command = [*command_line(context, bundle, target.gdb, commands), "--args", target.program]
    command += target.arguments
    environment = os.environ | target.gdb.environment
    if target.interrupt:
        with _on_interrupt(target.interrupt):
            return process.interact(command, env=environment, cwd=folder)
    if os.isatty(_STDIN) and os.isatty(_STDERR):
        # Ctrl-C is for gdb alone. It would end buildctl, and the ssh that holds the connection.
        command = [*_IN_FOREGROUND, *command]
    return process.interact(command, env=environment, cwd=folder)


def library_commands(bundle: UnpackedBundle, system: Path) -> list[str]:
    """Return the commands with which gdb finds an emulated program's libraries."""
    folders = set()
    for name in bundle.manifest.files:
        if ".so" in name:
            folders.add(str((bundle.folder / name).parent))
    return [f"set sysroot {system}", f"set solib-search-path {':'.join(sorted(folders))}"]


def command_line(
    context: Context, bundle: UnpackedBundle, gdb: GdbProgram, commands: Sequence[str]
) -> list[str | Path]:
    """Return the words that start gdb with the bundle's debug file and run the commands."""
    command = [*gdb.command, "--quiet"]
    debug_folder = symbols.debug_folder(context, bundle)
    if debug_folder:
        # This must be set before gdb reads the program.
        command += ["-iex", f"set debug-file-directory {debug_folder}:/usr/lib/debug"]
    for line in commands:
        command += ["-ex", line]
    return command


def _quote(path: Path | str) -> str:
    """Write a path as one argument of a gdb command."""
    return re.sub(r"""([\s\\'"])""", r"\\\1", str(path))


@contextmanager
def _on_interrupt(action: Callable[[], None]) -> Iterator[None]:
    """Let Ctrl-C call a function instead of ending buildctl. Only the main thread can do so."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGINT, lambda number, frame: action())
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
