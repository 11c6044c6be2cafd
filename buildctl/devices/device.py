"""What every device does with a bundle: run one of its programs, or keep one serving on a port."""

import os
import random
import re
import signal
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from buildctl.core import process
from buildctl.core.errors import BuildctlError, UsageError
from buildctl.devices.bundles import Bundle
from buildctl.devices.outcome import Outcome
from buildctl.store.context import Context

MAX_CAPTURE = 16 << 20
"""Of each stream, this much of the end is kept."""
SERVER_START = 60
_LISTENER = re.compile(r"^ *\d+: ([0-9A-F]+):([0-9A-F]{4}) \S+ 0A ", re.MULTILINE)
_LOOPBACK = ("0100007F", "00000000000000000000000001000000", "0000000000000000FFFF00000100007F")

Wait = Callable[[float | None], int | None]
"""Waits up to so many seconds, and gives the exit status, minus the signal's number, or None if it still runs."""


@dataclass(frozen=True)
class Call:
    program: str
    """Its path in the bundle."""
    arguments: Sequence[str]
    environment: Mapping[str, str]
    folder: Path
    carry: Sequence[Path] = ()
    stdin: process.Stream = None
    stdout: process.Stream = None
    stderr: process.Stream = None


class Device(ABC):
    emulated = False

    def __init__(self, context: Context, bundle: Bundle, name: str, root: str) -> None:
        self.context, self.bundle, self.name = context, bundle, name
        self.root = root
        """The bundle's folder on the device."""

    def expand(self, words: Iterable[str]) -> list[str]:
        """Fill in `$(bundle)` in words from the recipe."""
        return [word.replace("$(bundle)", self.root) for word in words]

    def run(
        self,
        command: Sequence[str],
        *,
        folder: Path,
        timeout: float | None = None,
        carry: Sequence[Path] = (),
        environment: Mapping[str, str] | None = None,
        capture: bool = True,
    ) -> Outcome:
        """Run a program as if in a local folder: the files that its arguments name, and `carry`, are there for it,
        and what it writes is here afterwards. Without `capture` it has buildctl's own standard streams."""
        with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
            streams = (process.DEVNULL, stdout, stderr) if capture else (None, None, None)
            call = self._call(command, environment or {}, folder, carry, streams)
            with self._start(call) as wait:
                started = time.monotonic()
                status = wait(timeout)
                seconds = time.monotonic() - started
            return self._outcome(call, status, seconds, _end_of(stdout), _end_of(stderr))

    @contextmanager
    def serve(self, command: Sequence[str]) -> Iterator[int]:
        """Start a recipe's server on `$(port)` of the device's loopback, and yield a port here that leads to it."""
        port = random.SystemRandom().choice(
            sorted(set(range(20000, 32000)) - {port for _, port in self._listeners()})
        )
        words = self.expand(word.replace("$(port)", str(port)) for word in command)
        with self.context.store.scratch() as folder, tempfile.TemporaryFile() as log:
            call = self._call(words, {}, folder, (), (process.DEVNULL, log, log))
            with self._start(call) as wait:
                self._await_server(call, wait, port, log)
                with self._forward(port) as local_port:
                    try:
                        yield local_port
                    except BuildctlError as error:
                        # A client that fails may see only a closed connection; the server's last words say why.
                        if error.__cause__ and not error.detail:
                            error.detail = "\n".join(_end_of(log).splitlines()[-4:])
                        raise

    @abstractmethod
    def _start(self, call: Call) -> AbstractContextManager[Wait]:
        """Start a program. When the block ends, so have the program and its children."""

    @abstractmethod
    def _forward(self, port: int) -> AbstractContextManager[int]:
        """A port of this machine's loopback that leads to one of the device's."""

    @abstractmethod
    def _sockets(self) -> str:
        """The device's /proc/net/tcp and tcp6."""

    def _listeners(self) -> list[tuple[str, int]]:
        return [(address, int(port, 16)) for address, port in _LISTENER.findall(self._sockets())]

    def _await_server(self, call: Call, wait: Wait, port: int, log: IO[bytes]) -> None:
        # Connecting would prove nothing, since a forward accepts connections whether or not the server is up.
        started = time.monotonic()
        while not (addresses := {address for address, used in self._listeners() if used == port}):
            status, seconds = wait(0.05), time.monotonic() - started
            if status is not None:
                raise self._outcome(call, status, seconds, "", _end_of(log)).failure
            if seconds > SERVER_START:
                raise BuildctlError(
                    f"{call.program} did not listen on port {port} of {self.name} within {SERVER_START} s",
                    detail=_end_of(log)[-2000:],
                    remedy="its command in the recipe must pass it `$(port)`",
                )
        if not addresses.issubset(_LOOPBACK):
            raise BuildctlError(
                f"{call.program} was stopped, because it listened to the whole network of {self.name}",
                remedy="its command in the recipe must bind it to 127.0.0.1",
            )

    def _call(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        folder: Path,
        carry: Sequence[Path],
        streams: tuple[process.Stream, process.Stream, process.Stream],
    ) -> Call:
        if not command:
            raise UsageError("no program is named", remedy="name one in the bundle's bin/")
        declared = self.bundle.recipe.device.environment
        variables = dict(zip(declared, self.expand(declared.values()), strict=True)) | dict(
            environment
        )
        program = self.bundle.program(command[0].removeprefix(f"{self.root}/"))
        return Call(program, command[1:], variables, folder.resolve(), carry, *streams)

    def _outcome(
        self, call: Call, status: int | None, seconds: float, stdout: str, stderr: str
    ) -> Outcome:
        ending = -signal.SIGKILL if status is None else status
        return Outcome(
            program=call.program,
            device=self.name,
            status=ending if ending >= 0 else 128 - ending,
            signal=max(0, -ending),
            seconds=seconds,
            timed_out=status is None,
            stdout=stdout,
            stderr=stderr,
        )


def _end_of(file: IO[bytes]) -> str:
    size = os.fstat(file.fileno()).st_size
    return os.pread(file.fileno(), min(size, MAX_CAPTURE), max(0, size - MAX_CAPTURE)).decode(
        errors="replace"
    )
