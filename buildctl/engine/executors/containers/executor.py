"""This executor downloads on this machine, and builds in containers that have no network."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path

from msgspec.structs import replace

from buildctl.builders import jobs
from buildctl.core import digests
from buildctl.core.errors import MissingError, UsageError
from buildctl.engine import fetching, preparing, sharing
from buildctl.engine.executors import export, foreign_sdks
from buildctl.engine.executors.containers import client, protocol, volumes
from buildctl.engine.job import Job
from buildctl.engine.results import Result
from buildctl.inputs import sources
from buildctl.inputs.sdks import Sdk
from buildctl.isolation import container, container_image, world
from buildctl.isolation.container import Volume
from buildctl.planning.plan import Plan
from buildctl.recipe import sdk
from buildctl.recipe.step import Step
from buildctl.recipe.text import place_of
from buildctl.store.context import Context
from buildctl.store.fresh import fresh_store

_SYSTEM_FOLDERS = frozenset([Path("/usr/include")])
"""An SDK there belongs with the system's compiler, so it must be the image's own."""


@contextmanager
def containers_store(context: Context) -> Iterator[Context]:
    """Yield a context with the store that is kept for containers.

    Nothing that was built outside a container is then taken for the work of one.
    """
    choice = [container_image.default_base(), os.environ.get(container.SWITCH, "")]
    root = context.store.use("containers", digests.of_data(choice)[:12])
    with fresh_store(context, root) as own:
        yield own


class ContainerExecutor:
    """This runs each job in a new container. All their compilers draw on one pool of jobs."""

    def __init__(
        self,
        context: Context,
        building: Context,
        job_count: int | None,
        shared: sharing.Shared | None,
    ) -> None:
        """`context` keeps what images are made from, and `building` has the containers' store."""
        self._context = context
        self._building = building
        self._job_count = job_count
        self._shared = shared
        self._agents = client.AgentClient(context.reporter)
        self._images: dict[str, str] = {}
        """buildctl's image stands here under the name of its base."""
        self._bases_of_sdks: dict[str, str] = {}
        """For each SDK that is not this machine's, by digest, this is the base that has it."""

    def locate_sdks(
        self,
        context: Context,
        wanted: Sequence[tuple[str, str]],
        given: Mapping[str, Path],
        accepted: Collection[str],
    ) -> dict[str, Sdk]:
        """Find SDKs on this machine, or else in the images that their descriptions name."""
        named = [sdk.load(name, context.project).image for name, _ in wanted]
        find = partial(self._find_sdk, _first_or_default(named))
        return foreign_sdks.locate(
            find, context, wanted, given, accepted=accepted, unusable=_SYSTEM_FOLDERS
        )

    def start(self, plan: Plan, step_ids: Sequence[str]) -> int:
        """Build the images, and allow one container more than the pool has jobs."""
        for base in [self._base(plan.steps[step_id]) for step_id in step_ids]:
            self._image(base)
        return self._pool.count + 1

    def downloads(self, plan: Plan, step_id: str) -> fetching.Downloads:
        """Return all that the step adds to the store's downloads, which a container only reads."""
        step = plan.steps[step_id]
        found = fetching.downloads_of(self._building, step, plan.supplies)
        for name, source in step.recipe.sources.items():
            if step.local_source(name) and source.only:
                fetch = partial(sources.obtain, self._building, step, name, plan.supplies)
                found[f"{step_id} {name}"] = fetch
        return found

    def run(self, job: Job) -> Result:
        """Build the job's bundle in a container, and take it into the store."""
        build = partial(self._build, job)
        return self._shared.with_objects(job, build) if self._shared else build()

    def _build(self, job: Job) -> Result:
        context = self._building
        job = export.trimmed(job)
        preparing.inherit_objects(context, job)
        in_image = []
        for digest, each in job.supplies.sdks.items():
            if digest in self._bases_of_sdks:
                in_image.append(each.path)
        request = protocol.BuildRequest(
            context.project, context.store.root, job, self._pool.folder, self._pool.count
        )
        install = partial(fetching.install, context, job.step)

        with context.store.scratch() as scratch:
            layout = volumes.JobVolumes(context, job, scratch)
            shown = layout.prepare(self._engine, self._pool.folder, in_image)
            command = self._command(self._base(job.step), shown)
            try:
                reply = self._agents.ask(command, request, install)
            finally:
                layout.keep_logs()
            assert isinstance(reply, protocol.JobFinished)
            result = sharing.adopt(context, job.step_id, layout.result_entry, reply.outcome)
        return replace(result, compiled=reply.compiled)

    def cancel(self) -> None:
        """End the containers that run."""
        self._agents.cancel()

    def close(self) -> None:
        """Remove the pool, if there is one."""
        if "_pool" in vars(self):
            vars(self).pop("_pool").close()

    @cached_property
    def _pool(self) -> jobs.JobPool:
        return jobs.JobPool(self._job_count or jobs.default_count())

    @cached_property
    def _engine(self) -> container.ContainerEngine:
        return container.find()

    def _command(self, base: str, shown: list[Volume]) -> list[str]:
        environment = {world.CONTAINER: self._engine.name}
        return self._engine.command(self._image(base), client.AGENT, shown, environment)

    def _image(self, base: str) -> str:
        if base not in self._images:
            self._images[base] = container_image.ensure(self._context, self._engine, base)
        return self._images[base]

    def _base(self, step: Step) -> str:
        """Return the base image in which a step is built."""
        required = {self._bases_of_sdks.get(pin.digest, "") for pin in step.sdks.values()}
        required.add(step.recipe.image)
        required.discard("")
        if len(required) > 1:
            raise UsageError(
                f"{step.title} and its SDKs need different images: {', '.join(sorted(required))}",
                place=place_of(step.recipe.image),
                remedy="name one that has them all as the `image` of the SDK's description,"
                " or give --sdk NAME=FOLDER",
            )
        return _first_or_default([*required, *(pin.image for pin in step.sdks.values())])

    def _find_sdk(self, usual_base: str, name: str, ranges: list[str]) -> Sdk | None:
        description = sdk.load(name, self._context.project)
        is_the_systems = not _SYSTEM_FOLDERS.isdisjoint(map(Path, description.folders))
        if not (description.image or is_the_systems):
            return None
        base = description.image or usual_base
        command = self._command(base, volumes.of_project(self._context))
        request = protocol.SdkRequest(self._context.project, name, ranges)
        reply = self._agents.ask(command, request)
        assert isinstance(reply, protocol.SdkSearched)
        if reply.sdk:
            self._bases_of_sdks[reply.sdk.pin.digest] = base
        elif is_the_systems:
            raise MissingError(
                f"the image {base} lacks the SDK {name}", remedy="choose a base image that has it"
            )
        return reply.sdk


def _first_or_default(bases: list[str]) -> str:
    for base in bases:
        if base:
            return base
    return container_image.default_base()
