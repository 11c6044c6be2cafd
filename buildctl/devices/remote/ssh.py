"""This transport reaches a device through the user's own ssh and its configuration.

One connection carries everything, so ssh asks for a password only once.
"""

import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from buildctl.core import process
from buildctl.core.errors import MissingError

_MASTER_OPTIONS = (
    "-oControlMaster=yes",
    "-oControlPersist=no",
    "-oRemoteCommand=none",
    "-oClearAllForwardings=yes",
    "-oConnectTimeout=15",
    # Without these, a pulled cable would be a wait with no end.
    "-oServerAliveInterval=5",
    "-oServerAliveCountMax=6",
)


class SshTransport:
    """This is the `DeviceTransport` to the host of an `ssh://` address."""

    base = '"${XDG_CACHE_HOME:-$HOME/.cache}/buildctl-device"'

    def __init__(self, url: str, control_socket: str) -> None:
        self.name = url
        self._control_socket = control_socket
        parts = urlsplit(url)
        # urlsplit's hostname is in lower case, and ssh's Host lines are not.
        host = parts.netloc.removesuffix(f":{parts.port}").replace("[", "").replace("]", "")
        self._destination = [host]
        if parts.port:
            self._destination = ["-p", str(parts.port), host]

    def connect_command(self, line: str) -> process.Command:
        """Return the command that logs in, and shares its connection with later commands."""
        return ["ssh", "-T", "-S", self._control_socket, *_MASTER_OPTIONS, *self._destination, line]

    def shell_command(self, line: str) -> process.Command:
        """Return the command that runs a line over the shared connection."""
        return [*self._over_shared_connection("-T"), line]

    @contextmanager
    def forward(self, port: int) -> Iterator[int]:
        """Forward a free local port to a port of the device's loopback."""
        with socket.create_server(("127.0.0.1", 0)) as vacant:
            local_port: int = vacant.getsockname()[1]
        route = f"-L127.0.0.1:{local_port}:127.0.0.1:{port}"
        process.run(self._over_shared_connection("-Oforward", route))
        try:
            yield local_port
        finally:
            process.run(self._over_shared_connection("-Ocancel", route), check=False)

    def unreachable(self, output: str) -> MissingError:
        """Return the error for a login that failed."""
        login = " ".join(["ssh", *self._destination])
        remedy = f"check that it is on and plugged in, and that `{login}` logs in"
        return MissingError(f"cannot reach {self.name}", detail=output, remedy=remedy)

    def _over_shared_connection(self, *options: str) -> process.Command:
        # If the shared connection is gone, ssh would make a new one. A failing proxy prevents that.
        no_new_connection = ["-F/dev/null", "-oProxyCommand=false"]
        return ["ssh", *no_new_connection, "-S", self._control_socket, *options, "device"]


@contextmanager
def transport(url: str) -> Iterator[SshTransport]:
    """Yield the transport to an address, with a private folder for its control socket."""
    # The store's path may be longer than a socket's can be.
    with tempfile.TemporaryDirectory(prefix="buildctl-ssh-", dir="/tmp") as folder:
        yield SshTransport(url, f"{folder}/control")
