"""This is `buildctl lock`."""

from typing import Annotated

import typer

from buildctl.cli import options, output
from buildctl.planning.request import Request


@options.with_selection
def command(
    request: Request,
    update: Annotated[
        bool,
        typer.Option(
            "--update", help="Look up every pin anew, and take this buildctl's compilers."
        ),
    ] = False,
) -> None:
    """Pin compilers, tags, packages and conan revisions in buildctl.lock.

    They are pinned for every platform unless one is named.
    """
    from buildctl.recipe.reading import shown
    from buildctl.workflows.lock import lock

    for path in lock(request, update=update, context=output.context()):
        print(f"pinned in {shown(path)}")
