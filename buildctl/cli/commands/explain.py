"""This is `buildctl explain`."""

from buildctl.cli import options, output
from buildctl.planning.request import Request


@options.with_selection
def command(request: Request, json: options.Json = False) -> None:
    """Say which input changed: why a build would run, or why it last did."""
    from buildctl.workflows.explain import explain

    explanations = explain(request, context=output.context())
    if json:
        output.print_json({"bundles": explanations})
        return
    for explanation in explanations:
        if not explanation.up_to_date:
            print(f"{explanation.bundle} will be built because")
        elif explanation.reasons:
            print(f"{explanation.bundle} is up to date; it was last built because")
        else:
            print(f"{explanation.bundle} is up to date")
        for reason in explanation.reasons:
            print(f"  {reason}")
