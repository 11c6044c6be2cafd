"""This module turns the word after `--on` into a device that is ready to run a bundle."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from buildctl.core.errors import UsageError
from buildctl.devices import compatibility, local
from buildctl.devices.bundles import UnpackedBundle
from buildctl.devices.device import ConnectedDevice
from buildctl.devices.qemu import QemuDevice
from buildctl.store.context import Context

_MAX_PORT = 65535
# No part starts with a dash, which ssh or adb would take for an option.
_DEVICE = re.compile(
    r"""
      local
    | qemu (:\w[\w.,=+-]*)?
    | adb (:[\w\[].*)?                                # a serial may have spaces
    | ssh://
      (\w[\w.@+-]*@)?                                 # the user
      (\w[\w.+-]* | \[[0-9A-Fa-f:]+(%[\w.-]+)?\])     # a name, or an IPv6 address
      (:(?P<port>[1-9][0-9]{0,4}))? /?
    """,
    re.VERBOSE,
)


def check(on: str | None) -> None:
    """Raise an error if the word has not the form of a device's name."""
    if on is None:
        return
    match = _DEVICE.fullmatch(on)
    if not match or int(match["port"] or 0) > _MAX_PORT:
        raise UsageError(
            f"`{on}` is not a device",
            remedy="write local, qemu, qemu:CPU, ssh://[USER@]HOST[:PORT], adb or adb:SERIAL",
        )


def default(bundle: UnpackedBundle) -> str:
    """Name the device to use if the user names none: this machine if the bundle fits, else qemu."""
    if compatibility.mismatch(bundle, "local", local.describe()):
        return "qemu"
    return "local"


@contextmanager
def connect(
    context: Context, bundle: UnpackedBundle, on: str | None = None
) -> Iterator[ConnectedDevice]:
    """Connect to a device, and check that it can run the bundle."""
    check(on)
    kind, _, detail = (on or default(bundle)).partition(":")
    if kind == "qemu":
        yield QemuDevice(context, bundle, detail)
    elif kind == "local":
        compatibility.require(context, bundle, "this machine", local.describe())
        yield local.LocalDevice(context, bundle)
    else:
        with _connect_remote(context, bundle, kind, detail) as device:
            yield device


@contextmanager
def _connect_remote(
    context: Context, bundle: UnpackedBundle, kind: str, detail: str
) -> Iterator[ConnectedDevice]:
    # A run on this machine starts sooner without these.
    from buildctl.devices.remote import adb, session, ssh
    from buildctl.devices.remote.device import RemoteDevice
    from buildctl.devices.remote.transport import DeviceTransport

    with ExitStack() as stack:
        transport: DeviceTransport
        if kind == "adb":
            transport = adb.AdbTransport(detail)
        else:
            transport = stack.enter_context(ssh.transport(f"ssh:{detail}"))
        opened = stack.enter_context(session.opened(transport))
        compatibility.require(context, bundle, transport.name, opened.info)
        yield RemoteDevice(context, bundle, opened)
