"""Build recipes into bundles."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from buildctl.core.errors import MissingError, UsageError
from buildctl.core.files import expand_home
from buildctl.engine import delivery, execution
from buildctl.engine.delivery import Delivered
from buildctl.engine.graph import Request
from buildctl.engine.plan import Plan, plan
from buildctl.engine.results import Result
from buildctl.store.context import Context, opened

if TYPE_CHECKING:
    from buildctl.engine.elsewhere.cluster import Cluster
    from buildctl.engine.elsewhere.containers import Containers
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
    allow_restricted: bool = False,
    docker: bool = False,
    cluster: str | None = None,
    context: Context | None = None,
) -> list[Delivered]:
    """One bundle in `out` for each recipe, platform and choice of options."""
    request = Request(
        recipes, arch, os, platforms, options or {}, sources or {}, sdks or {}, accepted_licenses
    )
    if docker and cluster:
        raise UsageError(
            "--docker and --cluster cannot be combined",
            remedy="run Dask's workers in containers instead",
        )
    with opened(context) as context, ExitStack() as stack:
        folder = (context.project / expand_home(out)).resolve()
        if blocking := next((path for path in (folder, *folder.parents) if path.is_file()), None):
            raise UsageError(
                f"bundles cannot go into {blocking}, which is a file", remedy="give --out a folder"
            )
        containers = _containers(context, stack) if docker else None
        building = containers.own if containers else context
        shared = _shared(building, cache, cache_read_only, allow_restricted) if cache else None
        site = (
            _cluster(context, stack, cluster, shared, accepted_licenses) if cluster else containers
        )
        planned = plan(context, replace(request, locate_sdks=site.locate_sdks) if site else request)
        results = execution.execute(
            building, planned, jobs=jobs, shared=shared, runner=site.run if site else None
        )
        return [
            _deliver(context, request, planned, results, step_id, folder)
            for step_id in planned.wanted
        ]


def _deliver(
    context: Context,
    request: Request,
    planned: Plan,
    results: Mapping[str, Result],
    step_id: str,
    folder: Path,
) -> Delivered:
    step, result = planned.steps[step_id], results[step_id]
    given = {f"sources.{name}": path for name, path in request.sources.items()}
    given |= {
        f"sdks.{name}": planned.supplies.sdks[pin.digest].path for name, pin in step.sdks.items()
    }
    path = delivery.deliver(step, result, folder, given)
    for warning in result.outcome.warnings:
        context.reporter.warn(warning)
    compiled = any(
        results[each].compiled for each in planned.closure([step_id], tools=True) if each in results
    )
    recipe, version, platform = map(
        str, (step.recipe.name, step.recipe.version, step.platform.name)
    )
    return Delivered(recipe, version, platform, path, result.outcome.sha256, not compiled)


def _shared(context: Context, url: str, read_only: bool, allow_restricted: bool) -> "Shared":
    from buildctl.engine.sharing import Settings, Shared

    # Workers start in other folders.
    url = url if ":/" in url else str((context.project / expand_home(url)).resolve())
    return Shared(context, Settings(url, read_only, allow_restricted))


def _containers(context: Context, stack: ExitStack) -> "Containers":
    from buildctl.engine.elsewhere.containers import Containers

    return Containers(context, stack)


def _cluster(
    context: Context,
    stack: ExitStack,
    address: str,
    shared: "Shared | None",
    licenses: Sequence[str],
) -> "Cluster":
    if not find_spec("distributed"):
        raise MissingError(
            "--cluster needs Dask", remedy="install buildctl with its extra `[cluster]`"
        )
    from buildctl.engine.elsewhere.cluster import Cluster

    return Cluster(context, stack, address, shared, licenses)
