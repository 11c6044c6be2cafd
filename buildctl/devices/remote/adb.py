"""This transport reaches a device through the user's own adb."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from buildctl.core import process
from buildctl.core.errors import MissingError, UsageError

_PLUG_IN = (
    "plug it in with USB debugging turned on, or `adb connect` to it; `adb devices` must list it"
)
_REMEDIES = {
    "unauthorized": "unlock it, and accept the question about USB debugging on its screen",
    "no permissions": "give your user access to its USB device: "
    "join the group plugdev, or install Android's udev rules",
}
# A wireless device's serial may have spaces, so a line is split where its state is.
_STATES = (
    "device|offline|unauthorized|authorizing|connecting|detached|no permissions"
    "|bootloader|recovery|rescue|sideload|host|unknown"
)
_LISTED = re.compile(rf"^(\S.*?)[ \t]+({_STATES})(?![\w:])(?:.* model:(\S+))?", re.MULTILINE)


class _Listed(NamedTuple):
    """This is what `adb devices` says about one device."""

    state: str
    model: str


class AdbTransport:
    """This is the `DeviceTransport` to one device that adb lists."""

    base = "/data/local/tmp/buildctl"

    def __init__(self, serial: str) -> None:
        self.serial = _choose(serial or os.environ.get("ANDROID_SERIAL", ""))
        self.name = f"adb:{self.serial}"

    def connect_command(self, line: str) -> process.Command:
        """Return an ordinary shell command, since adb's server holds the connection."""
        return self.shell_command(line)

    def shell_command(self, line: str) -> process.Command:
        """Return the command that runs a line on the device, without a terminal."""
        return ["adb", "-s", self.serial, "shell", "-T", line]

    @contextmanager
    def forward(self, port: int) -> Iterator[int]:
        """Forward a local port that adb chooses to a port of the device."""
        forward = ["adb", "-s", self.serial, "forward"]
        local_port = int(process.run([*forward, "tcp:0", f"tcp:{port}"]).stdout)
        try:
            yield local_port
        finally:
            process.run([*forward, "--remove", f"tcp:{local_port}"], check=False)

    def unreachable(self, output: str) -> MissingError:
        """Return the error for a device that adb lists but cannot open a shell on."""
        return MissingError(f"cannot reach {self.name}", detail=output, remedy=_PLUG_IN)


def _list_devices() -> dict[str, _Listed]:
    output = process.run(["adb", "devices", "-l"], timeout=60).stdout
    table = output.partition("attached")[2]
    return {serial: _Listed(state, model) for serial, state, model in _LISTED.findall(table)}


def _choose(serial: str) -> str:
    """Return the serial of a usable device: the given one, or else the only one."""
    devices = _list_devices()
    choices = []
    for name, listed in devices.items():
        choices.append(f"--on {shlex.quote(f'adb:{name}')}  {listed.model or listed.state}")
    if not serial and len(devices) > 1:
        raise UsageError(
            f"adb sees {len(devices)} devices",
            detail="\n".join(choices),
            remedy="choose one of them",
        )
    if not devices:
        raise MissingError(f"adb sees no device {serial}".rstrip(), remedy=_PLUG_IN)
    serial = serial or next(iter(devices))
    if serial not in devices:
        detail = "\n".join(["it sees:", *choices])
        raise MissingError(f"adb sees no device {serial}", detail=detail, remedy=_PLUG_IN)
    state = devices[serial].state
    if state == "device":
        return serial
    remedy = _REMEDIES.get(state, "plug it in again, and wait until it has started")
    if state == "no permissions":
        raise MissingError(f"adb may not open {serial}", remedy=remedy)
    raise MissingError(f"adb:{serial} is {state}", remedy=remedy)
