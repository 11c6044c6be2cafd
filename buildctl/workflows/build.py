"""This command builds recipes into bundles."""

from collections.abc import Mapping
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from msgspec.structs import replace

from buildctl.core.errors import MissingError, UsageError
from buildctl.core.files import expand_home
from buildctl.engine import delivery, execution, learning
from buildctl.engine.delivery import Delivered
from buildctl.engine.origins import Origins
from buildctl.engine.results import Result
from buildctl.planning.plan import Plan, plan
from buildctl.planning.request import Request, Selection
from buildctl.store.context import Context, opened
from buildctl.store.fresh import fresh_store

if TYPE_CHECKING:
    from buildctl.engine.executors.cluster.executor import ClusterExecutor
    from buildctl.engine.executors.containers.executor import ContainerExecutor
    from buildctl.engine.sharing import Shared


def build(
    *recipes: str | Path | Request,
    out: Path | str = "dist",
    jobs: int | None = None,
    locked: bool = False,
    cache: str | None = None,
    cache_read_only: bool = False,
    no_cache: bool = False,
    allow_restricted: bool = False,
    docker: bool = False,
    cluster: str | None = None,
    context: Context | None = None,
    **selection: Unpack[Selection],
) -> list[Delivered]:
    """Put one bundle into `out` for each recipe, platform and choice of options.

    With `no_cache`, nothing that was built before is used, and nothing is kept for later.
    With `locked`, it is an error if buildctl.lock would have to change.
    """
    request = Request.of(recipes, selection)
    _check_executor_choice(docker, cluster)

    def attempt(context: Context, stack: ExitStack) -> list[Delivered]:
        folder = _output_folder(context, out)
        building = context
        if no_cache:
            empty = stack.enter_context(context.store.scratch())
            building = stack.enter_context(fresh_store(context, empty))

        # Each executor is imported only if it is chosen, since that takes time.
        executor: ContainerExecutor | ClusterExecutor | None = None
        if docker:
            from buildctl.engine.executors.containers import executor as containers

            building = stack.enter_context(containers.containers_store(building))
        shared = None
        if cache and not no_cache:
            shared = _shared_cache(building, cache, cache_read_only, allow_restricted)
        if docker:
            executor = containers.ContainerExecutor(context, building, jobs, shared)
        if cluster:
            from buildctl.engine.executors.cluster import executor as dask

            executor = dask.ClusterExecutor(
                building,
                cluster,
                cache=shared,
                no_cache=no_cache,
                job_count=jobs,
                accepted_licenses=request.accepted_licenses,
            )
        if executor:
            stack.callback(executor.close)

        locate_sdks = executor.locate_sdks if executor else request.locate_sdks
        planned = plan(context, replace(request, locate_sdks=locate_sdks), pin_all=True)
        origins = Origins(context, planned)
        with learning.pinning(context, planned):
            results = execution.execute(
                building,
                planned,
                jobs=jobs,
                shared=shared,
                executor=executor,
                before_building=origins.look_before_building,
            )
        return [
            _deliver(context, request, planned, results, each, folder, origins)
            for each in planned.wanted
        ]

    with opened(context) as context:
        return learning.until_pinned(replace(context, locked=locked or context.locked), attempt)


def _check_executor_choice(docker: bool, cluster: str | None) -> None:
    if docker and cluster:
        raise UsageError(
            "--docker and --cluster cannot be combined",
            remedy="run Dask's workers in containers instead",
        )
    if cluster and not find_spec("distributed"):
        raise MissingError(
            "--cluster needs Dask", remedy="install buildctl with its extra `[cluster]`"
        )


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
    origins: Origins,
) -> Delivered:
    step = planned.steps[step_id]
    result = results[step_id]
    given = {f"sources.{name}": path for name, path in request.sources.items()}
    for name, pin in step.sdks.items():
        given[f"sdks.{name}"] = planned.supplies.sdks[pin.digest].path
    path = delivery.deliver(step, result, folder, given, origins)
    for warning in result.outcome.warnings:
        context.reporter.warn(warning)
    if not result.compiled:
        for line in result.outcome.compiler_warnings:
            context.reporter.log(line)
    involved = results.keys() & planned.closure([step_id], tools=True)
    return Delivered(
        recipe=str(step.recipe.name),
        version=str(step.recipe.version),
        platform=str(step.platform.name),
        path=path,
        sha256=result.outcome.sha256,
        cached=not any(results[each].compiled for each in involved),
        compiler_warnings=len(result.outcome.compiler_warnings),
    )


def _shared_cache(context: Context, url: str, read_only: bool, allow_restricted: bool) -> "Shared":
    from buildctl.engine.sharing import Shared
    from buildctl.remotes.cache import CacheSettings

    if ":/" not in url:
        # Workers start in other folders.
        url = str((context.project / expand_home(url)).resolve())
    return Shared(context, CacheSettings(url, read_only, allow_restricted))
