from buildctl.cli import options, output


def command(
    recipes: options.Recipes = None,
    arch: options.Arch = None,
    system: options.System = None,
    platform: options.Platforms = None,
    option: options.Options = None,
    source: options.Sources = None,
    sdk: options.Sdks = None,
    json: options.Json = False,
) -> None:
    """Say which input changed: why a build would run, or why it last did."""
    from buildctl.workflows.explain import explain

    explanations = explain(
        options.request(recipes, arch, system, platform, option, source, sdk),
        context=output.context(),
    )
    if json:
        output.print_json({"bundles": explanations})
        return
    for each in explanations:
        if each.up_to_date:
            print(
                f"{each.bundle} is up to date"
                + ("; it was last built because" if each.reasons else "")
            )
        else:
            print(f"{each.bundle} will be built because")
        print("".join(f"  {reason}\n" for reason in each.reasons), end="")
