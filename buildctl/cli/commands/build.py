"""This is `buildctl build`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from buildctl.cli import options, output
from buildctl.planning.request import Request

if TYPE_CHECKING:
    from buildctl.engine.delivery import Delivered


@options.with_selection
def command(
    request: Request,
    out: options.Out = Path("dist"),
    jobs: options.Jobs = None,
    offline: options.Offline = False,
    locked: Annotated[
        bool, typer.Option("--locked", help="Fail if buildctl.lock would have to change.")
    ] = False,
    cache: Annotated[
        str | None,
        typer.Option(
            metavar="URL", envvar="BUILDCTL_CACHE", help="Share results: a folder, s3:// or oci://."
        ),
    ] = None,
    cache_read_only: Annotated[
        bool, typer.Option("--cache-read-only", help="Put nothing into that cache.")
    ] = False,
    no_cache: Annotated[
        bool, typer.Option("--no-cache", help="Use nothing that was built before.")
    ] = False,
    allow_restricted: Annotated[
        bool,
        typer.Option("--allow-restricted", help="Let a vendor's restricted files into that cache."),
    ] = False,
    docker: Annotated[
        bool, typer.Option("--docker", help="Build in a container, with Docker or Podman.")
    ] = False,
    cluster: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Build on the workers of this Dask scheduler."),
    ] = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Show the build's log as it is written.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Build recipes into bundles."""
    from buildctl.workflows.build import build

    bundles = build(
        request,
        out=out,
        jobs=jobs,
        locked=locked,
        cache=cache,
        cache_read_only=cache_read_only,
        no_cache=no_cache,
        allow_restricted=allow_restricted,
        docker=docker,
        cluster=cluster,
        context=output.context(offline=offline, verbose=verbose),
    )
    if json:
        output.print_json({"bundles": bundles})
        return
    output.print_table(_summary(bundle, verbose) for bundle in bundles)


def _summary(bundle: "Delivered", verbose: bool) -> list[str]:
    from buildctl.core.units import format_size
    from buildctl.recipe.reading import shown

    warnings = ""
    if bundle.compiler_warnings == 1:
        warnings = "1 compiler warning"
    elif bundle.compiler_warnings:
        warnings = f"{bundle.compiler_warnings} compiler warnings"
    if warnings and not verbose:
        warnings += " (see --verbose)"
    return [
        "up to date, nothing built:" if bundle.cached else "built:",
        shown(bundle.path),
        format_size(bundle.path.stat().st_size),
        f"sha256 {bundle.sha256[:12]}",
        warnings,
    ]
