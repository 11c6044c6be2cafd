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
    update: Annotated[
        bool, typer.Option("--update", help="Look up anew what is pinned already.")
    ] = False,
) -> None:
    """Pin tags, packages and conan revisions in buildctl.lock, for every platform unless one is named."""
    from buildctl.recipe.reading import shown
    from buildctl.workflows.lock import lock

    for path in lock(
        options.request(recipes, arch, system, platform, option, source, sdk),
        update=update,
        context=output.context(),
    ):
        print(f"pinned in {shown(path)}")
