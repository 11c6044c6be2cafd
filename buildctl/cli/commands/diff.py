"""The `diff` command."""

from pathlib import Path
from typing import Annotated

import typer

from buildctl.cli import options, output


def command(
    a: Annotated[Path, typer.Argument(metavar="A", help="A bundle, packed or unpacked.")],
    b: Annotated[Path, typer.Argument(metavar="B", help="The bundle to compare it with.")],
    as_json: options.Json = False,
) -> None:
    """Show the inputs, files and ELF sections in which two bundles differ."""
    from buildctl.workflows.diff import diff

    result = diff(a, b, context=output.context())
    if as_json:
        output.print_json(result)
    else:
        print(result)
    if not result.identical:
        raise typer.Exit(1)
