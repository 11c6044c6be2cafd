"""Defines the command `buildctl keygen`."""

from typing import Annotated

import typer

from buildctl.cli import options, output


def command(
    name: Annotated[
        str, typer.Argument(metavar="[NAME]", help="Writes NAME.key and NAME.pub.")
    ] = "buildctl",
    json: options.Json = False,
) -> None:
    """Make a pair of keys for signing bundles.

    The private key is encrypted with BUILDCTL_KEY_PASSWORD, if that is set.
    """
    from buildctl.workflows.keygen import keygen

    pair = keygen(name)
    if json:
        output.print_json(pair)
    else:
        output.print_table(
            [
                (str(pair.private), "signs: keep it secret, and out of version control"),
                (str(pair.public), "checks: give it to those who pull"),
            ]
        )
