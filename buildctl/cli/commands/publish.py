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
    debug: Annotated[
        bool, typer.Option("--debug", help="Publish each bundle's debug file too.")
    ] = False,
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
        bundles,
        to=to,
        key=key,
        debug=debug,
        allow_restricted=allow_restricted,
        context=output.context(),
    )
    if json:
        output.print_json({"bundles": results})
        return
    for result in results:
        outcome = "published" if result.uploaded else "these bytes were published already"
        print(f"{result.path.name}: {outcome}")
        rows = [("  at", result.location), ("  sha256", result.sha256)]
        if result.path.suffix != ".whl":
            carried = result.carries or ["no source, patch or environment value"]
            rows += [("  carries", line) for line in carried]
        if result.debug:
            rows.append(("  debug file", "published with it"))
        output.print_table(rows)
