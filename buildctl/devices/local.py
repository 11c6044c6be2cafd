"""This machine as a device. Programs run in the folder itself, so no file has to travel."""

import os
import platform
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path

from buildctl.core import process
from buildctl.devices import bundles, luggage
from buildctl.devices.bundles import Bundle
from buildctl.devices.device import Call, Device, Wait
from buildctl.devices.fit import Facts
from buildctl.store.context import Context


def facts() -> Facts:
    library, version = platform.libc_ver()
    soc = Path("/sys/devices/soc0/machine")
    return Facts(
        os.uname().machine,
        glibc=version if library == "glibc" else "",
        soc=soc.read_text().strip() if soc.exists() else "",
    )


class Local(Device):
    def __init__(self, context: Context, bundle: Bundle, name: str = "local") -> None:
        super().__init__(context, bundle, name, str(bundle.folder))
        self._used = False

    def _command(self, call: Call) -> process.Command:
        return [self.bundle.folder / call.program, *luggage.on_this_machine(call.arguments)]

    def _environment(self) -> dict[str, str]:
        return dict(os.environ)

    @contextmanager
    def _start(self, call: Call) -> Iterator[Wait]:
        if self._used:
            bundles.unpacked(
                self.context, self.bundle.origin
            )  # Undoes what the last program did to the bundle.
        self._used = True
        with process.start(
            self._command(call),
            env={**self._environment(), **call.environment},
            cwd=call.folder,
            stdin=call.stdin,
            stdout=call.stdout,
            stderr=call.stderr,
        ) as running:
            yield partial(process.wait, running)

    def _forward(self, port: int) -> AbstractContextManager[int]:
        return nullcontext(port)

    def _sockets(self) -> str:
        return "".join(table.read_text() for table in Path("/proc/net").glob("tcp*"))
