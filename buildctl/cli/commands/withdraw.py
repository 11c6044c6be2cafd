"""Defines the command `buildctl withdraw`."""

from typing import Annotated

import typer

from buildctl.cli import options, output


def command(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The recipe's name.")],
    remote: Annotated[
        str, typer.Option("--from", metavar="URL", help="A folder, s3:// or oci://.")
    ],
    version: Annotated[
        str | None,
        typer.Option("--version", metavar="VERSION", help="1.2 for all its revisions, or 1.2-r1."),
    ] = None,
    platforms: options.Platforms = None,
    digest: Annotated[
        str | None, typer.Option("--digest", metavar="SHA256", help="Only this one bundle.")
    ] = None,
    reason: Annotated[
        str, typer.Option("--reason", metavar="TEXT", help="Shown to whoever still pulls it.")
    ] = "",
    json: options.Json = False,
) -> None:
    """Withdraw a published release, so that pull skips it.

    It can still be pulled by its exact version or digest, and its name stays taken.
    """
    from buildctl.workflows.withdraw import withdraw

    bundles = withdraw(
        name,
        remote=remote,
        version=version,
        platforms=platforms or (),
        digest=digest,
        reason=reason,
        context=output.context(),
    )
    if json:
        output.print_json({"bundles": bundles})
        return
    for bundle in bundles:
        print(f"{bundle.title}: withdrawn")
