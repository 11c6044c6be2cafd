"""ssh and adb each supply a transport, so that one kind of remote device serves both."""

from contextlib import AbstractContextManager
from typing import Protocol

from buildctl.core import process
from buildctl.core.errors import MissingError


class DeviceTransport(Protocol):
    """A transport runs lines in a device's shell, and forwards its ports."""

    name: str
    base: str
    """The folder where buildctl may keep files, as a word for the device's shell."""

    def connect_command(self, line: str) -> process.Command:
        """Return the command that connects and runs a line. It runs while the device is in use."""

    def shell_command(self, line: str) -> process.Command:
        """Return the command that runs a further line over that connection."""

    def forward(self, port: int) -> AbstractContextManager[int]:
        """Open a port of this machine's loopback that leads to one of the device's."""

    def unreachable(self, output: str) -> MissingError:
        """Return the error for a connection that failed with this output."""
