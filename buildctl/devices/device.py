"""Every device can run one of a bundle's programs, or keep one serving on a port."""

import os
import random
import re
import signal
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from msgspec import structs

from buildctl.core import process
from buildctl.core.errors import BuildctlError, UsageError
from buildctl.devices.bundles import UnpackedBundle
from buildctl.devices.debugging.gdb import GdbTarget
from buildctl.devices.result import CRASH_SIGNALS, RunResult
from buildctl.recipe import lookups
from buildctl.store.context import Context

DEVICE_PREFIX = "device:"
"""In front of an absolute path, this says that the path is the device's and not this machine's."""
MAX_CAPTURE = 16 << 20
"""Of each stream, this much of the end is kept."""
SERVER_START_SECONDS = 60
_SERVER_PORTS = range(20000, 32000)
# These match /proc/net/tcp, where addresses are in hexadecimal and the state 0A is LISTEN.
_LISTENER = re.compile(r"^ *\d+: ([0-9A-F]+):([0-9A-F]{4}) \S+ 0A ", re.MULTILINE)
_LOOPBACK = ("0100007F", "00000000000000000000000001000000", "0000000000000000FFFF00000100007F")


@dataclass(frozen=True)
class Invocation:
    """This holds all that is needed to start a program once."""

    program: str
    """Its path in the bundle."""
    arguments: Sequence[str]
    environment: Mapping[str, str]
    folder: Path
    """The folder of this machine that it runs in, or seems to."""
    carry: Sequence[Path] = ()
    """Local files that it needs although no argument names them."""
    stdin: process.Stream = None
    stdout: process.Stream = None
    stderr: process.Stream = None


@dataclass(frozen=True)
class RunningProgram:
    """This is the handle of a program that a device has started."""

    wait: Callable[[float | None], int | None]
    """Waits up to so many seconds for the exit status, which is negative for a signal."""
    backtrace: Callable[[], list[str]]
    """Gives the lines of a backtrace, once the program has crashed."""


class ConnectedDevice(ABC):
    """This is a device that is ready to run the programs of one bundle."""

    emulated = False

    def __init__(self, context: Context, bundle: UnpackedBundle, name: str, root: str) -> None:
        self.context = context
        self.bundle = bundle
        self.name = name
        self.root = root
        """The bundle's folder on the device."""

    def expand(self, words: Iterable[str], **values: str) -> list[str]:
        """Fill in `$(bundle)` and the given look-ups in words from the recipe."""
        filled = lookups.fill(list(words), {"bundle": self.root, **values}, later=None)
        return [word.replace("$$(", "$(") for word in filled]

    def run(
        self,
        command: Sequence[str],
        *,
        folder: Path,
        timeout: float | None = None,
        carry: Sequence[Path] = (),
        environment: Mapping[str, str] | None = None,
        capture: bool = True,
    ) -> RunResult:
        """Run a program as if in a local folder.

        The files that its arguments name, and those in `carry`, are there for it, and what it
        writes is here afterwards. Without `capture` it has buildctl's own standard streams.
        """
        invocation = self.invocation(command, folder, environment or {}, carry)
        with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
            if capture:
                invocation = replace(
                    invocation, stdin=process.DEVNULL, stdout=stdout, stderr=stderr
                )
            with self._start(invocation) as running:
                started = time.monotonic()
                status = running.wait(timeout)
                seconds = time.monotonic() - started
                result = self._result(invocation, running, status, seconds)
            return structs.replace(result, stdout=_tail(stdout), stderr=_tail(stderr))

    @contextmanager
    def serve(self, command: Sequence[str]) -> Iterator[int]:
        """Start a server on the device's loopback, and yield a local port that leads to it.

        The command gets the port on the device as `$(port)`.
        """
        free_ports = set(_SERVER_PORTS) - self._listeners().keys()
        port = random.SystemRandom().choice(list(free_ports))
        words = self.expand(command, port=str(port))
        with self.context.store.scratch() as folder, tempfile.TemporaryFile() as log:
            invocation = self.invocation(words, folder, {})
            invocation = replace(invocation, stdin=process.DEVNULL, stdout=log, stderr=log)
            with self._start(invocation) as running:
                self._await_server(invocation, running, port, log)
                with self._forward(port) as local_port:
                    try:
                        yield local_port
                    except BuildctlError as error:
                        # The client may see only a closed connection. The server's log says why.
                        if error.__cause__ and not error.detail:
                            error.detail = "\n".join(_tail(log).splitlines()[-4:])
                        raise

    def invocation(
        self,
        command: Sequence[str],
        folder: Path,
        environment: Mapping[str, str],
        carry: Sequence[Path] = (),
    ) -> Invocation:
        """Find a command's program in the bundle, and add the recipe's variables to the given."""
        if not command:
            raise UsageError("no program is named", remedy="name one in the bundle's bin/")
        declared = self.bundle.recipe.device.environment
        variables = dict(zip(declared, self.expand(declared.values()), strict=True))
        variables.update(environment)
        program = self.bundle.program(command[0].removeprefix(f"{self.root}/"))
        return Invocation(program, command[1:], variables, folder.resolve(), carry)

    @abstractmethod
    def debug(self, invocation: Invocation) -> AbstractContextManager[GdbTarget]:
        """Prepare a program for gdb. When the block ends, so has the program."""

    @abstractmethod
    def _start(self, invocation: Invocation) -> AbstractContextManager[RunningProgram]:
        """Start a program. When the block ends, so have the program and its children."""

    @abstractmethod
    def _forward(self, port: int) -> AbstractContextManager[int]:
        """Open a port of this machine's loopback that leads to one of the device's."""

    @abstractmethod
    def _sockets(self) -> str:
        """Return the content of the device's /proc/net/tcp and tcp6."""

    def _listeners(self) -> dict[int, set[str]]:
        """Return the device's listening ports, each with the addresses that it is bound to."""
        listeners: dict[int, set[str]] = {}
        for address, port in _LISTENER.findall(self._sockets()):
            listeners.setdefault(int(port, 16), set()).add(address)
        return listeners

    def _await_server(
        self, invocation: Invocation, running: RunningProgram, port: int, log: IO[bytes]
    ) -> None:
        # Connecting would prove nothing: a forwarded port accepts even when the server is down.
        started = time.monotonic()
        listeners = self._listeners()
        while port not in listeners:
            status = running.wait(0.05)
            seconds = time.monotonic() - started
            if status is not None:
                result = self._result(invocation, running, status, seconds)
                raise structs.replace(result, stderr=_tail(log)).failure
            if seconds > SERVER_START_SECONDS:
                raise BuildctlError(
                    f"{invocation.program} did not listen on port {port} of {self.name} "
                    f"within {SERVER_START_SECONDS} s",
                    detail=_tail(log)[-2000:],
                    remedy="its command in the recipe must pass it `$(port)`",
                )
            listeners = self._listeners()
        if not listeners[port].issubset(_LOOPBACK):
            raise BuildctlError(
                f"{invocation.program} was stopped, "
                f"because it listened to the whole network of {self.name}",
                remedy="its command in the recipe must bind it to 127.0.0.1",
            )

    def _result(
        self, invocation: Invocation, running: RunningProgram, status: int | None, seconds: float
    ) -> RunResult:
        timed_out = status is None
        if status is None:
            status = -signal.SIGKILL
        signal_number = max(0, -status)
        if signal_number:
            status = 128 + signal_number
        backtrace = []
        if signal_number in CRASH_SIGNALS:
            try:
                backtrace = running.backtrace()
            except BuildctlError as error:
                # The crash itself is what the user must hear of.
                self.context.reporter.warn(f"there is no backtrace: {error}")
        return RunResult(
            program=invocation.program,
            device=self.name,
            status=status,
            signal=signal_number,
            seconds=seconds,
            timed_out=timed_out,
            backtrace=backtrace,
        )


def _tail(file: IO[bytes]) -> str:
    """Return the end of a file that a program may still be writing to."""
    size = os.fstat(file.fileno()).st_size
    start = max(0, size - MAX_CAPTURE)
    return os.pread(file.fileno(), size - start, start).decode(errors="replace")
