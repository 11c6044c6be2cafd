"""A device behind the user's own adb."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from buildctl.core import process
from buildctl.core.errors import MissingError, UsageError

_PLUG_IN = (
    "plug it in with USB debugging turned on, or `adb connect` to it; `adb devices` must list it"
)
_REMEDIES = {
    "unauthorized": "unlock it, and accept the question about USB debugging on its screen",
    "no": "give your user access to its USB device: join the group plugdev, or install Android's udev rules",
}


class Adb:
    base = "/data/local/tmp/buildctl"

    def __init__(self, serial: str) -> None:
        self.serial = _choose(serial or os.environ.get("ANDROID_SERIAL", ""))
        self.name = f"adb:{self.serial}"

    def shell(self, line: str) -> process.Command:
        return ["adb", "-s", self.serial, "shell", "-T", line]

    first = shell

    @contextmanager
    def forward(self, port: int) -> Iterator[int]:
        forward = ["adb", "-s", self.serial, "forward"]
        here = int(process.run([*forward, "tcp:0", f"tcp:{port}"]).stdout)
        try:
            yield here
        finally:
            process.run([*forward, "--remove", f"tcp:{here}"], check=False)

    def unreachable(self, said: str) -> MissingError:
        return MissingError(f"cannot reach {self.name}", detail=said, remedy=_PLUG_IN)


def _choose(serial: str) -> str:
    listing = process.run(["adb", "devices", "-l"], timeout=60).stdout.partition("attached")[2]
    devices = {
        found[0]: found[1:]
        for found in re.findall(r"^(\S+) +(\S+)(?:.* model:(\S+))?", listing, re.MULTILINE)
    }
    choices = "\n".join(
        f"--on adb:{name}  {model or state}" for name, (state, model) in devices.items()
    )
    if not serial and len(devices) > 1:
        raise UsageError(
            f"adb sees {len(devices)} devices", detail=choices, remedy="choose one of them"
        )
    serial = serial or next(iter(devices), "")
    if serial not in devices:
        raise MissingError(
            f"adb sees no device {serial}".rstrip(),
            detail=choices and f"it sees:\n{choices}",
            remedy=_PLUG_IN,
        )
    if (state := devices[serial][0]) != "device":
        brief = f"adb may not open {serial}" if state == "no" else f"adb:{serial} is {state}"
        raise MissingError(
            brief, remedy=_REMEDIES.get(state, "plug it in again, and wait until it has started")
        )
    return serial
