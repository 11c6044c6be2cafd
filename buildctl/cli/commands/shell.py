"""This is `buildctl shell`."""

from typing import Annotated

import typer

from buildctl.cli import options, output
from buildctl.planning.request import Request


@options.with_selection
def command(
    request: Request,
    run: Annotated[
        str | None, typer.Option("--command", "-c", help="A shell command to run in place of bash.")
    ] = None,
) -> None:
    """Open a shell in the last build's folder, with its environment."""
    from buildctl.workflows.shell import shell

    words = ["bash", "-c", run] if run else []
    raise typer.Exit(shell(request, command=words, context=output.context()))
