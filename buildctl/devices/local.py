"""This machine serves as a device. Programs run in the folder itself, so no file is copied."""

import os
import platform
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path

from buildctl.core import process
from buildctl.devices import bundles
from buildctl.devices.bundles import UnpackedBundle
from buildctl.devices.compatibility import DeviceInfo
from buildctl.devices.device import DEVICE_PREFIX, ConnectedDevice, Invocation, RunningProgram
from buildctl.store.context import Context

_SOC_FILE = Path("/sys/devices/soc0/machine")
_DEVICE_PATH = re.compile(rf"(^|[=,]){DEVICE_PREFIX}/")


def describe() -> DeviceInfo:
    """Return this machine's architecture, C library and chip."""
    library, version = platform.libc_ver()
    glibc = version if library == "glibc" else ""
    soc = _SOC_FILE.read_text().strip() if _SOC_FILE.exists() else ""
    return DeviceInfo(os.uname().machine, glibc=glibc, soc=soc)


class LocalDevice(ConnectedDevice):
    """This device starts programs as processes of this machine."""

    def __init__(self, context: Context, bundle: UnpackedBundle, name: str = "local") -> None:
        super().__init__(context, bundle, name, str(bundle.folder))
        self._has_run = False

    def _command(self, invocation: Invocation) -> process.Command:
        """Return the command line that starts the program."""
        arguments = [_DEVICE_PATH.sub(r"\1/", argument) for argument in invocation.arguments]
        return [self.bundle.folder / invocation.program, *arguments]

    def _inherited_environment(self) -> dict[str, str]:
        """Return the variables that a program has before those of its invocation are added."""
        return dict(os.environ)

    @contextmanager
    def _start(self, invocation: Invocation) -> Iterator[RunningProgram]:
        if self._has_run:
            # This undoes whatever the last program did to the bundle's files.
            bundles.unpacked(self.context, self.bundle.origin)
        self._has_run = True
        with process.start(
            self._command(invocation),
            env={**self._inherited_environment(), **invocation.environment},
            cwd=invocation.folder,
            stdin=invocation.stdin,
            stdout=invocation.stdout,
            stderr=invocation.stderr,
        ) as started:
            yield RunningProgram(partial(process.wait, started))

    def _forward(self, port: int) -> AbstractContextManager[int]:
        return nullcontext(port)

    def _sockets(self) -> str:
        return "".join(table.read_text() for table in Path("/proc/net").glob("tcp*"))
