"""A session is one connection to another machine.

There, agent.sh does what is asked of it, and clears up when the connection ends.
"""

import re
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from buildctl.core import process
from buildctl.core.errors import BuildctlError, MissingError
from buildctl.devices.compatibility import DeviceInfo
from buildctl.devices.remote.transport import DeviceTransport

_AGENT = Path(__file__).with_name("agent.sh")
# This is sent as the input of `sh`, which spares it the quoting rules of the user's login shell.
_START_AGENT = """session={base}/sessions/$(uname -n)-$$
if rm -rf "$session" && (umask 077 && mkdir -p "$session") &&
    printf %s {agent} >"$session/agent.sh"
then exec sh "$session/agent.sh" hold
else echo; echo unwritable={base}; exit
fi
"""


@dataclass(frozen=True)
class AgentSession:
    """This is an open connection to agent.sh. A request is one of its functions, with arguments."""

    transport: DeviceTransport
    folder: str
    """The session's own folder on the device."""
    info: DeviceInfo
    has_gdbserver: bool
    connection: process.Process

    @property
    def base(self) -> str:
        """Return buildctl's folder on the device, which holds all sessions and bundles."""
        return self.folder.rsplit("/", 2)[0]

    def command(self, *request: str) -> process.Command:
        """Return the local command that makes a request."""
        return self.transport.shell_command(shlex.join(["sh", f"{self.folder}/agent.sh", *request]))

    def ask(self, *request: str) -> str:
        """Make a request, and return what it prints."""
        with tempfile.TemporaryFile() as answer:
            self.call(*request, stdout=answer)
            answer.seek(0)
            return answer.read().decode(errors="replace")

    def call(
        self,
        *request: str,
        stdin: process.Stream = process.DEVNULL,
        stdout: process.Stream = process.DEVNULL,
    ) -> None:
        """Make a request with the given streams, and raise an error if it fails."""
        command = self.command(*request)
        with process.start(command, stdin=stdin, stdout=stdout, stderr=process.PIPE) as running:
            _, errors = running.communicate()
        if running.returncode == 0:
            return
        if process.wait(self.connection, 1) is not None:
            raise MissingError(
                f"lost the connection to {self.transport.name}",
                remedy="it was unplugged, restarted or cut off from the network; "
                "connect it, and run again",
            )
        raise BuildctlError(
            f"`{request[0]}` failed on {self.transport.name}",
            detail=errors.decode(errors="replace")[-2000:],
            remedy=f"check the free space and permissions of {self.base} there",
        )


@contextmanager
def opened(transport: DeviceTransport) -> Iterator[AgentSession]:
    """Connect to a device, and start the agent there."""
    script = _START_AGENT.format(base=transport.base, agent=shlex.quote(_AGENT.read_text()))
    with (
        tempfile.TemporaryFile() as errors,
        process.converse(transport.connect_command("sh"), stderr=errors) as connection,
    ):
        assert connection.stdin and connection.stdout
        with suppress(BrokenPipeError):
            connection.stdin.write(script.encode())
        greeting = _read_greeting(connection.stdout)
        if "ready" not in greeting:
            process.wait(connection, 2)
            errors.seek(0)
            raise _start_failure(transport, greeting, errors.read(2000).decode(errors="replace"))
        if "lacks" in greeting:
            raise MissingError(
                f"{transport.name} has no `{greeting['lacks']}`",
                remedy="install it there; busybox and toybox have it",
            )
        yield AgentSession(
            transport=transport,
            folder=greeting["session"],
            info=_device_info(greeting),
            has_gdbserver=bool(greeting["gdbserver"]),
            connection=connection,
        )


def _read_greeting(stream: IO[bytes]) -> dict[str, str]:
    """Read the agent's `key=value` lines, up to `ready` or the end of the stream."""
    greeting: dict[str, str] = {}
    while "ready" not in greeting:
        line = stream.readline(4096)
        if not line:
            break
        key, _, value = line.decode(errors="replace").strip().partition("=")
        greeting[key] = value
    return greeting


def _start_failure(
    transport: DeviceTransport, greeting: dict[str, str], output: str
) -> MissingError:
    if "unwritable" not in greeting:
        return transport.unreachable(output)
    return MissingError(
        f"cannot write to {greeting['unwritable']} on {transport.name}",
        detail=output,
        remedy="check its free space and permissions there",
    )


def _device_info(greeting: dict[str, str]) -> DeviceInfo:
    glibc = re.search(r"(?:glibc|version) (\d+\.\d+)", greeting["glibc"])
    return DeviceInfo(
        arch=greeting["arch"],
        glibc=glibc[1] if glibc else "",
        api=int(greeting["api"]) if greeting["api"].isdecimal() else 0,
        soc=greeting["soc"],
        is_32_bit=greeting["bits"] == "32",
    )
