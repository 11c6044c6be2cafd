"""This workflow runs one of a bundle's programs on a device."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from buildctl.core.errors import UsageError
from buildctl.devices import bundles, connect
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
    context: Context | None = None,
) -> RunResult:
    """Run `command` as if in `folder`, which is the current one by default.

    Local files that it names, and those in `carry`, go to the device, and what it writes comes
    back. Without `capture`, it has this process's standard streams.
    """
    connect.check(on)
    if timeout is not None and not timeout > 0:
        raise UsageError(f"the time-out must be above 0 seconds, not {timeout:g}")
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
            return device.run(
                command,
                folder=folder,
                timeout=timeout,
                carry=carried,
                environment=environment,
                capture=capture,
            )
