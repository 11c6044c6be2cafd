"""This command builds recipes into bundles."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from buildctl.core.errors import UsageError
from buildctl.core.files import expand_home
from buildctl.engine import delivery, execution
from buildctl.engine.delivery import Delivered
from buildctl.engine.results import Result
from buildctl.planning.plan import Plan, plan
from buildctl.planning.request import Request
from buildctl.store.context import Context, opened
from buildctl.store.fresh import fresh_store

if TYPE_CHECKING:
    from buildctl.engine.sharing import Shared


def build(
    *recipes: str | Path,
    arch: str | None = None,
    os: str | None = None,
    platforms: Sequence[str] = (),
    options: Mapping[str, str | Sequence[str]] | None = None,
    sources: Mapping[str, Path] | None = None,
    sdks: Mapping[str, Path] | None = None,
    accepted_licenses: Sequence[str] = (),
    out: Path | str = "dist",
    jobs: int | None = None,
    cache: str | None = None,
    cache_read_only: bool = False,
    no_cache: bool = False,
    allow_restricted: bool = False,
    docker: bool = False,
    cluster: str | None = None,
    context: Context | None = None,
) -> list[Delivered]:
    """Put one bundle into `out` for each recipe, platform and choice of options.

    With `no_cache`, nothing that was built before is used, and nothing is kept for later.
    """
    request = Request(
        recipes, arch, os, platforms, options or {}, sources or {}, sdks or {}, accepted_licenses
    )
    if docker and cluster:
        raise UsageError(
            "--docker and --cluster cannot be combined",
            remedy="run Dask's workers in containers instead",
        )
    with opened(context) as context, ExitStack() as stack:
        folder = _output_folder(context, out)
        building = context
        shared = None
        if no_cache:
            empty = stack.enter_context(context.store.scratch())
            building = stack.enter_context(fresh_store(context, empty))
        elif cache:
            shared = _shared(building, cache, cache_read_only, allow_restricted)
        planned = plan(context, request)
        results = execution.execute(building, planned, jobs=jobs, shared=shared)
        return [
            _deliver(context, request, planned, results, each, folder) for each in planned.wanted
        ]


def _output_folder(context: Context, out: Path | str) -> Path:
    folder = (context.project / expand_home(out)).resolve()
    for path in (folder, *folder.parents):
        if path.is_file():
            raise UsageError(
                f"bundles cannot go into {path}, which is a file", remedy="give --out a folder"
            )
    return folder


def _deliver(
    context: Context,
    request: Request,
    planned: Plan,
    results: Mapping[str, Result],
    step_id: str,
    folder: Path,
) -> Delivered:
    step = planned.steps[step_id]
    result = results[step_id]
    given = {f"sources.{name}": path for name, path in request.sources.items()}
    for name, pin in step.sdks.items():
        given[f"sdks.{name}"] = planned.supplies.sdks[pin.digest].path
    path = delivery.deliver(step, result, folder, given)
    for warning in result.outcome.warnings:
        context.reporter.warn(warning)
    involved = results.keys() & planned.closure([step_id], tools=True)
    return Delivered(
        recipe=str(step.recipe.name),
        version=str(step.recipe.version),
        platform=str(step.platform.name),
        path=path,
        sha256=result.outcome.sha256,
        cached=not any(results[each].compiled for each in involved),
    )


def _shared(context: Context, url: str, read_only: bool, allow_restricted: bool) -> "Shared":
    from buildctl.engine.sharing import Settings, Shared

    if ":/" not in url:
        # Workers start in other folders.
        url = str((context.project / expand_home(url)).resolve())
    return Shared(context, Settings(url, read_only, allow_restricted))
