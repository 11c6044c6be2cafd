"""This is `buildctl list`."""

from buildctl.cli import options, output


def command(json: options.Json = False) -> None:
    """List the recipes and the platforms."""
    from buildctl.workflows.catalog import catalog

    found = catalog()
    if json:
        output.print_json(found)
        return
    recipes = [(recipe.name, recipe.version, recipe.description) for recipe in found.recipes]
    platforms = [(platform.name, platform.description) for platform in found.platforms]
    output.print_table(recipes, header=("RECIPE", "VERSION", ""))
    print()
    output.print_table(platforms, header=("PLATFORM", ""))
