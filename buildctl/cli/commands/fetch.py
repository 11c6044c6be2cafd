from buildctl.cli import options, output


def command(
    recipes: options.Recipes = None,
    arch: options.Arch = None,
    system: options.System = None,
    platform: options.Platforms = None,
    option: options.Options = None,
    source: options.Sources = None,
    sdk: options.Sdks = None,
    accept_license: options.Licenses = None,
) -> None:
    """Download all that a build and its tests need, so that they work with --offline."""
    from buildctl.workflows.fetch import fetch

    for title in fetch(
        options.request(recipes, arch, system, platform, option, source, sdk, accept_license),
        context=output.context(),
    ):
        print(f"{title} can now be built with no network")
