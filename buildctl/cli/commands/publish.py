"""Defines the command `buildctl publish`."""

from pathlib import Path
from typing import Annotated

import typer

from buildctl.cli import options, output


def command(
    bundles: Annotated[
        list[Path], typer.Argument(metavar="BUNDLE...", help="Bundles' .tar.zst files, or wheels.")
    ],
    to: Annotated[
        str,
        typer.Option(
            "--to", metavar="URL", help="A folder, file://, s3:// or oci://; https:// for wheels."
        ),
    ],
    key: Annotated[
        Path | None, typer.Option("--key", metavar="KEY", help="Sign with this private key.")
    ] = None,
    allow_restricted: Annotated[
        bool, typer.Option("--allow-restricted", help="Publish a vendor's restricted files too.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Upload bundles with their provenance, SBOM and signature.

    The same bytes again change nothing. Other bytes under a published name are refused.
    """
    from buildctl.workflows.publish import publish

    results = publish(
        bundles, to=to, key=key, allow_restricted=allow_restricted, context=output.context()
    )
    if json:
        output.print_json({"bundles": results})
        return
    for result in results:
        outcome = "published" if result.uploaded else "these bytes were published already"
        print(f"{result.path.name}: {outcome}")
        output.print_table([("  at", result.location), ("  sha256", result.sha256)])
