"""A device behind the user's own ssh and its configuration. One connection carries everything, so it asks once."""

import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from buildctl.core import process
from buildctl.core.errors import MissingError

_FIRST = (
    "ControlMaster=yes",
    "ControlPersist=no",
    "RemoteCommand=none",
    "ClearAllForwardings=yes",
    "ConnectTimeout=15",
    # Without these, a pulled cable would be a wait with no end.
    "ServerAliveInterval=5",
    "ServerAliveCountMax=6",
)


class Ssh:
    base = '"${XDG_CACHE_HOME:-$HOME/.cache}/buildctl-device"'

    def __init__(self, url: str, control: str) -> None:
        self.name, self.control = url, control
        parts = urlsplit(url)
        # urlsplit's hostname is in lower case, and ssh's Host lines are not.
        host = parts.netloc.removesuffix(f":{parts.port}").replace("[", "").replace("]", "")
        self.destination = [*(["-p", str(parts.port)] if parts.port else []), host]

    def first(self, line: str) -> process.Command:
        return [
            "ssh",
            "-T",
            "-S",
            self.control,
            *(f"-o{option}" for option in _FIRST),
            *self.destination,
            line,
        ]

    def shell(self, line: str) -> process.Command:
        return [*self._shared("-T"), line]

    @contextmanager
    def forward(self, port: int) -> Iterator[int]:
        with socket.create_server(("127.0.0.1", 0)) as vacant:
            here: int = vacant.getsockname()[1]
        route = f"-L127.0.0.1:{here}:127.0.0.1:{port}"
        process.run(self._shared("-Oforward", route))
        try:
            yield here
        finally:
            process.run(self._shared("-Ocancel", route), check=False)

    def unreachable(self, said: str) -> MissingError:
        remedy = f"check that it is on and plugged in, and that `ssh {' '.join(self.destination)}` logs in"
        return MissingError(f"cannot reach {self.name}", detail=said, remedy=remedy)

    def _shared(self, *options: str) -> process.Command:
        # If the first connection is gone, ssh would make a new one; a proxy that fails keeps it from that.
        return [
            "ssh",
            "-F/dev/null",
            "-S",
            self.control,
            "-oProxyCommand=false",
            *options,
            "device",
        ]


@contextmanager
def link(url: str) -> Iterator[Ssh]:
    # Not in the store, whose path may be longer than a socket's can be.
    with tempfile.TemporaryDirectory(prefix="buildctl-ssh-", dir="/tmp") as folder:
        yield Ssh(url, f"{folder}/control")
