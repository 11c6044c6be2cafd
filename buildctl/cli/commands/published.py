"""Defines the command `buildctl published`."""

from typing import Annotated

import typer

from buildctl.cli import options, output
from buildctl.core.units import format_size


def command(
    url: Annotated[str, typer.Argument(metavar="URL", help="A folder, file://, s3:// or oci://.")],
    name: Annotated[str, typer.Argument(metavar="[NAME]", help="Only this recipe's bundles.")] = "",
    json: options.Json = False,
) -> None:
    """List the bundles that a remote has."""
    from buildctl.workflows.published import published

    bundles = published(url, name, context=output.context())
    if json:
        output.print_json({"bundles": bundles})
    elif bundles:
        rows = [
            (
                bundle.recipe,
                bundle.version + (f"-r{bundle.revision}" if bundle.revision else ""),
                bundle.platform,
                bundle.variant,
                format_size(bundle.size),
                bundle.sha256,
            )
            for bundle in bundles
        ]
        output.print_table(rows, ("NAME", "VERSION", "PLATFORM", "OPTIONS", "SIZE", "SHA256"))
    else:
        print(f"no {name or 'bundle'} is published there")
