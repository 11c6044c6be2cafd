"""From the word after `--on` to a device that is ready to run a bundle."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from buildctl.core.errors import UsageError
from buildctl.devices import adb, fit, local, session, ssh
from buildctl.devices.bundles import Bundle
from buildctl.devices.device import Device
from buildctl.devices.link import Link
from buildctl.devices.qemu import Qemu
from buildctl.devices.remote import Remote
from buildctl.store.context import Context

# No part starts with a dash, which ssh or adb would take for an option.
_DEVICE = re.compile(
    r"local|qemu(:\w[\w.,=+-]*)?|adb(:[\w\[]\S*)?"
    r"|ssh://(\w[\w.@+-]*@)?(\w[\w.+-]*|\[[0-9A-Fa-f:]+(%[\w.-]+)?\])(:(?P<port>[1-9][0-9]{0,4}))?/?"
)


def check(on: str | None) -> None:
    if on is not None and not (
        (match := _DEVICE.fullmatch(on)) and int(match["port"] or 0) < 1 << 16
    ):
        raise UsageError(
            f"`{on}` is not a device",
            remedy="write local, qemu, qemu:CPU, ssh://[USER@]HOST[:PORT], adb or adb:SERIAL",
        )


def default(bundle: Bundle) -> str:
    return "qemu" if fit.misfit(bundle, "local", local.facts()) else "local"


@contextmanager
def connect(context: Context, bundle: Bundle, on: str | None = None) -> Iterator[Device]:
    """The device, checked against the bundle. With none named: this machine if the bundle fits it, else qemu."""
    check(on)
    kind, _, detail = (on or default(bundle)).partition(":")
    if kind == "qemu":
        yield Qemu(context, bundle, detail)
    elif kind == "local":
        fit.require(context, bundle, "this machine", local.facts())
        yield local.Local(context, bundle)
    else:
        with ExitStack() as stack:
            link: Link = (
                adb.Adb(detail) if kind == "adb" else stack.enter_context(ssh.link(f"ssh:{detail}"))
            )
            opened = stack.enter_context(session.opened(link))
            fit.require(context, bundle, link.name, opened.facts)
            yield Remote(context, bundle, opened)
