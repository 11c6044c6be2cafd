"""`buildctl run` runs one of a bundle's programs on a device."""

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from buildctl.cli import options, output


def command(
    bundle: options.Bundle,
    words: Annotated[
        list[str], typer.Argument(metavar="-- PROGRAM [ARG...]", help="`bin/x`, or just `x`.")
    ],
    on: Annotated[
        str | None,
        typer.Option(
            metavar="DEVICE",
            help="local, qemu, qemu:CPU, ssh://[USER@]HOST[:PORT], adb or adb:SERIAL. "
            "Default: local, else qemu.",
        ),
    ] = None,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Stop the program after this long.")
    ] = None,
    carry: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="A file or folder that it reads, but no argument names."),
    ] = None,
    env: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A variable for the program.")
    ] = None,
    gdb: Annotated[bool, typer.Option("--gdb", help="Open gdb on the program.")] = False,
    source: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=PATH", help="For --gdb: the folder with one of the sources."),
    ] = None,
    offline: options.Offline = False,
) -> None:
    """Run a bundle's program on a device.

    Local files that its arguments name go to the device, what it writes comes back, and its
    exit status is passed on.
    """
    from buildctl.workflows.run import run

    result = run(
        bundle,
        words,
        on=on,
        timeout=timeout,
        carry=carry or [],
        environment=options.pairs("--env", env),
        capture=False,
        gdb=gdb,
        sources=options.paths("--source", source),
        context=output.context(offline=offline),
    )
    # SIGPIPE only means that the reader, such as `head`, has seen enough.
    if result.abnormal_end and result.signal != signal.SIGPIPE:
        print(f"error: {result.abnormal_end}", file=sys.stderr)
    raise typer.Exit(1 if result.timed_out else result.status)
