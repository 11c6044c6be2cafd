"""This is `buildctl fetch`."""

from buildctl.cli import options, output
from buildctl.planning.request import Request


@options.with_selection
def command(request: Request) -> None:
    """Download all that a build and its tests need, so that they work with --offline."""
    from buildctl.workflows.fetch import fetch

    for title in fetch(request, context=output.context()):
        print(f"{title} can now be built with no network")
