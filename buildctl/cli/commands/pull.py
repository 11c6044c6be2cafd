"""Defines the command `buildctl pull`."""

from pathlib import Path
from typing import Annotated

import typer

from buildctl.cli import options, output


def command(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The recipe's name.")],
    remote: Annotated[
        str, typer.Option("--from", metavar="URL", help="A folder, s3://, oci:// or https://.")
    ],
    version: Annotated[
        str | None,
        typer.Option(
            "--version",
            metavar="VERSION",
            help="Such as 1.2 or 1.2-r1. Default: the newest final release.",
        ),
    ] = None,
    pre: Annotated[bool, typer.Option("--pre", help="Let the newest be a pre-release.")] = False,
    arch: options.Arch = None,
    system: options.System = None,
    platforms: options.Platforms = None,
    option: options.Options = None,
    digest: Annotated[
        str | None, typer.Option("--digest", metavar="SHA256", help="Exactly these bytes.")
    ] = None,
    key: Annotated[
        Path | None, typer.Option("--key", metavar="PUB", help="Require a signature by this key.")
    ] = None,
    debug: Annotated[bool, typer.Option("--debug", help="Fetch its debug file too.")] = False,
    out: options.Out = Path("dist"),
    json: options.Json = False,
) -> None:
    """Download a published bundle, and check it."""
    from buildctl.workflows.pull import pull

    pulled = pull(
        name,
        remote=remote,
        version=version,
        pre=pre,
        arch=arch,
        os=system,
        platforms=platforms or (),
        options=options.pairs("-o", option),
        digest=digest,
        key=key,
        debug=debug,
        out=out,
        context=output.context(),
    )
    if json:
        output.print_json({"bundles": pulled})
    else:
        output.print_table([str(bundle.path)] for bundle in pulled)
