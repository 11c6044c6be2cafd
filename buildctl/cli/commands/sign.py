"""Defines the command `buildctl sign`."""

from pathlib import Path
from typing import Annotated

import typer

from buildctl.cli import options, output


def command(
    bundles: Annotated[
        list[Path], typer.Argument(metavar="BUNDLE...", help="Bundles' .tar.zst files.")
    ],
    key: Annotated[
        Path, typer.Option("--key", metavar="KEY", help="A private key from keygen or cosign.")
    ],
    json: options.Json = False,
) -> None:
    """Sign bundles, in a form that cosign verifies too."""
    from buildctl.workflows.sign import sign

    signed = sign(bundles, key=key, context=output.context())
    if json:
        output.print_json({"bundles": signed})
    else:
        output.print_table([str(bundle.signature)] for bundle in signed)
