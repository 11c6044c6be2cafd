from typing import Annotated

import typer

from buildctl.cli import options, output


def command(
    recipes: options.Recipes = None,
    arch: options.Arch = None,
    system: options.System = None,
    platform: options.Platforms = None,
    option: options.Options = None,
    source: options.Sources = None,
    sdk: options.Sdks = None,
    run: Annotated[
        str | None, typer.Option("--command", "-c", help="A shell command to run in place of bash.")
    ] = None,
) -> None:
    """Open a shell in the folder of a failed build, with its environment."""
    from buildctl.workflows.shell import shell

    request = options.request(recipes, arch, system, platform, option, source, sdk)
    raise typer.Exit(shell(request, ["bash", "-c", run] if run else (), context=output.context()))
