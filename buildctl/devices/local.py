"""This machine serves as a device. Programs run in the folder itself, so no file is copied."""

import os
import platform
import re
import shlex
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import IO

from buildctl.core import process
from buildctl.devices import bundles
from buildctl.devices.bundles import UnpackedBundle
from buildctl.devices.compatibility import DeviceInfo
from buildctl.devices.debugging import backtrace, crash_handler, gdb_install
from buildctl.devices.debugging.gdb import GdbTarget
from buildctl.devices.device import DEVICE_PREFIX, ConnectedDevice, Invocation, RunningProgram
from buildctl.store.context import Context

_SOC_FILE = Path("/sys/devices/soc0/machine")
_LOADER_VARIABLE = re.compile(r"LD_[A-Z_]+")
_DEVICE_PATH = re.compile(rf"(^|[=,]){DEVICE_PREFIX}/")


def describe() -> DeviceInfo:
    """Return this machine's architecture, C library and chip."""
    library, version = platform.libc_ver()
    glibc = version if library == "glibc" else ""
    soc = _SOC_FILE.read_text().strip() if _SOC_FILE.exists() else ""
    return DeviceInfo(os.uname().machine, glibc=glibc, soc=soc, is_32_bit=sys.maxsize < 1 << 32)


class LocalDevice(ConnectedDevice):
    """This device starts programs as processes of this machine."""

    def __init__(self, context: Context, bundle: UnpackedBundle, name: str = "local") -> None:
        super().__init__(context, bundle, name, str(bundle.folder))
        self.system = Path("/")
        """The folder that stands for the device's root."""
        self._has_run = False

    @contextmanager
    def debug(self, invocation: Invocation) -> Iterator[GdbTarget]:
        """Let gdb start the program itself, with the variables set for the program alone."""
        commands = ["starti"]
        if invocation.environment:
            wrapper = shlex.join(_with_variables(invocation.environment))
            commands.insert(0, f"set exec-wrapper {wrapper}")
        program, *arguments = self._program_and_arguments(invocation)
        yield GdbTarget(gdb_install.native(self.context), Path(program), commands, arguments)

    def _start(self, invocation: Invocation) -> AbstractContextManager[RunningProgram]:
        if self._has_run:
            # This undoes whatever the last program did to the bundle's files.
            bundles.unpacked(self.context, self.bundle.origin)
        self._has_run = True
        handler = self._crash_handler(invocation)
        if handler:
            return self._start_with_handler(invocation, handler)
        return self._start_without_handler(invocation)

    def _crash_handler(self, invocation: Invocation) -> Path | None:
        return crash_handler.library_for(self.context, self.bundle, invocation.program)

    @contextmanager
    def _start_with_handler(
        self, invocation: Invocation, handler: Path
    ) -> Iterator[RunningProgram]:
        with handler.open("rb") as library, tempfile.TemporaryFile() as report:

            def describe_crash() -> list[str]:
                text = report.read().decode(errors="replace")
                frames = backtrace.parse_report(text, f"{self.root}/{invocation.program}")
                return backtrace.describe(self.context, self.bundle, frames, self.root, self.system)

            environment = crash_handler.preloading(
                self._environment(invocation), _path_in_proc(library), _path_in_proc(report)
            )
            with self._spawn(invocation, environment) as started:
                yield RunningProgram(partial(process.wait, started), describe_crash)

    @contextmanager
    def _start_without_handler(self, invocation: Invocation) -> Iterator[RunningProgram]:
        with self._spawn(invocation, self._environment(invocation)) as started:
            yield RunningProgram(partial(process.wait, started), backtrace=list)

    def _spawn(
        self, invocation: Invocation, environment: Mapping[str, str], prefix: process.Command = ()
    ) -> AbstractContextManager[process.Process]:
        """Start the program's process. Only the program gets the loader's variables."""
        for_loader = {}
        for_all = {}
        for name, value in environment.items():
            if _LOADER_VARIABLE.fullmatch(name):
                for_loader[name] = value
            else:
                for_all[name] = value
        return process.start(
            [*prefix, *self._launcher(for_loader), *self._program_and_arguments(invocation)],
            env=for_all,
            cwd=invocation.folder,
            stdin=invocation.stdin,
            stdout=invocation.stdout,
            stderr=invocation.stderr,
        )

    def _launcher(self, variables: Mapping[str, str]) -> process.Command:
        """Return the words to put before a program so that it starts with these variables."""
        return _with_variables(variables)

    def _program_and_arguments(self, invocation: Invocation) -> list[str]:
        arguments = [_DEVICE_PATH.sub(r"\1/", argument) for argument in invocation.arguments]
        return [f"{self.root}/{invocation.program}", *arguments]

    def _environment(self, invocation: Invocation) -> dict[str, str]:
        """Return all the variables that the program is to have."""
        return {**os.environ, **invocation.environment}

    def _forward(self, port: int) -> AbstractContextManager[int]:
        return nullcontext(port)

    def _sockets(self) -> str:
        return "".join(table.read_text() for table in Path("/proc/net").glob("tcp*"))


def _with_variables(variables: Mapping[str, str]) -> list[str]:
    """Return a command prefix that sets variables. `env` would misread a path with `=` in it."""
    assignments = [f"export {shlex.quote(f'{name}={value}')}" for name, value in variables.items()]
    script = "; ".join([*assignments, 'exec "$@"'])
    return [process.find("bash"), "--norc", "-pc", script, "buildctl"]


def _path_in_proc(file: IO[bytes]) -> str:
    """Return a path without spaces by which another process can open one of our open files."""
    return f"{Path('/proc/self').resolve()}/fd/{file.fileno()}"
