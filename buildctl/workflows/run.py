"""This workflow runs one of a bundle's programs on a device."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from buildctl.core.errors import UsageError
from buildctl.devices import bundles, connect
from buildctl.devices.debugging import gdb as debugger
from buildctl.devices.debugging.sources import substitutions
from buildctl.devices.device import ConnectedDevice, Invocation
from buildctl.devices.result import RunResult
from buildctl.store.context import Context, opened


def run(
    bundle: Path | str,
    command: Sequence[str],
    *,
    on: str | None = None,
    timeout: float | None = None,
    carry: Sequence[Path | str] = (),
    environment: Mapping[str, str] | None = None,
    folder: Path | str | None = None,
    capture: bool = True,
    gdb: bool = False,
    sources: Mapping[str, Path | str] | None = None,
    context: Context | None = None,
) -> RunResult:
    """Run `command` as if in `folder`, which is the current one by default.

    Local files that it names, and those in `carry`, go to the device, and what it writes comes
    back. Without `capture`, it has this process's standard streams.

    With `gdb`, the terminal goes to a debugger on the program, and the result has that one's exit
    status. `sources` then names folders with sources that the project's recipes do not have.
    """
    connect.check(on)
    if timeout is not None and not timeout > 0:
        raise UsageError(f"the time-out must be above 0 seconds, not {timeout:g}")
    if gdb and timeout is not None:
        raise UsageError("--timeout does not apply to --gdb", remedy="leave one of them out")
    if sources and not gdb:
        raise UsageError("--source only tells gdb where sources are", remedy="add --gdb")
    folder = Path(folder or Path.cwd())
    carried = [Path(path) for path in carry]
    for path in carried:
        if not (folder / path).exists():
            raise UsageError(f"there is no {path} to carry to the device")
    with opened(context) as context:
        unpacked = bundles.unpacked(context, Path(bundle))
        # A misspelt program is reported before any device is asked.
        unpacked.program(command[0] if command else "")
        with connect.connect(context, unpacked, on) as device:
            if gdb:
                invocation = device.invocation(command, folder, environment or {}, carried)
                return _debug(device, invocation, sources or {})
            return device.run(
                command,
                folder=folder,
                timeout=timeout,
                carry=carried,
                environment=environment,
                capture=capture,
            )


def _debug(
    device: ConnectedDevice, invocation: Invocation, sources: Mapping[str, Path | str]
) -> RunResult:
    context = device.context
    given = {name: Path(path) for name, path in sources.items()}
    source_folders = substitutions(context.project, device.bundle, given)
    started = time.monotonic()
    with device.debug(invocation) as target:
        status = debugger.interact(
            context, device.bundle, target, source_folders, invocation.folder
        )
    seconds = time.monotonic() - started
    return RunResult(program=invocation.program, device=device.name, status=status, seconds=seconds)
