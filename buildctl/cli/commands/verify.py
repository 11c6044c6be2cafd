"""Defines the command `buildctl verify`."""

from pathlib import Path
from typing import Annotated

import typer

from buildctl.cli import options, output


def command(
    bundle: options.Bundle,
    key: Annotated[
        Path | None, typer.Option("--key", metavar="PUB", help="Require a signature by this key.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Check that a bundle is as it was built, and who signed it."""
    from buildctl.workflows.verify import verify

    result = verify(bundle, key=key, context=output.context())
    if json:
        output.print_json(result)
        return
    print(f"{result.path}: all {result.files} files match the manifest")
    if not result.sha256:
        return
    provenance = "is for these bytes" if result.provenance else "none beside the bundle"
    signature = f"made with {key}" if key else "not checked (give --key)"
    rows = [("  sha256", result.sha256), ("  provenance", provenance), ("  signature", signature)]
    if result.debug:
        rows.append(("  debug file", "matches the manifest"))
    output.print_table(rows)
