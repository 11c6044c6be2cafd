from buildctl.cli import options, output


def command(json: options.Json = False) -> None:
    """List the recipes and the platforms."""
    from buildctl.workflows.catalog import catalog

    found = catalog()
    if json:
        output.print_json(found)
        return
    output.print_table(
        ((each.name, each.version, each.description) for each in found.recipes),
        ("RECIPE", "VERSION", ""),
    )
    print()
    output.print_table(
        ((each.name, each.description) for each in found.platforms), ("PLATFORM", "")
    )
