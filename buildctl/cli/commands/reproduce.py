"""This is `buildctl reproduce`."""

import typer

from buildctl.cli import options, output
from buildctl.core.errors import MissingError


def command(
    bundle: options.Bundle,
    source: options.Sources = None,
    sdk: options.Sdks = None,
    accept_license: options.Licenses = None,
    jobs: options.Jobs = None,
    offline: options.Offline = False,
    json: options.Json = False,
) -> None:
    """Build a bundle again from its own manifest, with no cache, and compare."""
    from buildctl.workflows.reproduce import reproduce

    result = reproduce(
        bundle,
        sources=options.paths("--source", source),
        sdks=options.paths("--sdk", sdk),
        accepted_licenses=accept_license or (),
        jobs=jobs,
        context=output.context(offline=offline),
    )
    if json:
        output.print_json(result)
    elif result.reproduced:
        print(f"reproduced: {bundle}  sha256 {result.sha256}")
    elif result.needs:
        print(f"cannot tell: reproducing {bundle} needs {result.needs}")
        print(*result.causes)
    else:
        print(f"not reproduced: {bundle}")
        for cause in result.causes:
            print(f"a likely cause: {cause}")
        print(result.comparison)
        print(f"the new bundle is {result.rebuilt}")
    if result.needs:
        raise typer.Exit(MissingError.status)
    if not result.reproduced:
        raise typer.Exit(1)
