"""Defines the command `buildctl published`."""

from typing import TYPE_CHECKING, Annotated

import typer

from buildctl.cli import options, output
from buildctl.core.units import format_size

if TYPE_CHECKING:
    from buildctl.workflows.published import Published


def command(
    url: Annotated[str, typer.Argument(metavar="URL", help="A folder, s3://, oci:// or https://.")],
    name: Annotated[str, typer.Argument(metavar="[NAME]", help="Only this recipe's bundles.")] = "",
    json: options.Json = False,
) -> None:
    """List the bundles that a remote has."""
    from buildctl.workflows.published import published

    bundles = published(url, name, context=output.context())
    if json:
        output.print_json({"bundles": bundles})
    elif bundles:
        header = ("NAME", "VERSION", "PLATFORM", "OPTIONS", "SIZE", "SHA256", "")
        output.print_table(map(_row, bundles), header)
    else:
        print(f"no {name or 'bundle'} is published there")


def _row(bundle: "Published") -> list[str]:
    release = bundle.version
    if bundle.revision:
        release += f"-r{bundle.revision}"
    status = ""
    if bundle.withdrawn:
        status = f"withdrawn: {bundle.reason}".removesuffix(": ")
    size = format_size(bundle.size)
    return [bundle.recipe, release, bundle.platform, bundle.variant, size, bundle.sha256, status]
