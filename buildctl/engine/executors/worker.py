"""What runs on a Dask worker, in that machine's own store."""

import asyncio
import atexit
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path

from distributed import get_worker
from msgspec import Struct, field
from msgspec.structs import replace

from buildctl.builders.jobs import JobPool, default_count
from buildctl.core import files
from buildctl.core.errors import BuildctlError, MissingError
from buildctl.core.events import Reporter
from buildctl.engine import making, results, scheduler, versions
from buildctl.engine.executors import parcels
from buildctl.engine.sharing import Settings, Shared
from buildctl.inputs import sdks, trees
from buildctl.inputs.sdks import Sdk
from buildctl.inputs.supplies import Supplies
from buildctl.planning.plan import Plan
from buildctl.recipe.reading import shown
from buildctl.recipe.step import Step
from buildctl.store.context import Context, opened

_starting = threading.Lock()


class Call(Struct, frozen=True):
    """What the caller's arguments and project say."""

    fingerprint: str
    descriptions: dict[str, bytes]
    """The files that describe SDKs, by name."""
    accepted_licenses: Sequence[str]
    offline: bool
    cache: Settings | None = None
    jobs: int | None = None


class Report(Struct, frozen=True):
    unfit: list[str]
    """Why this worker would not make the same bytes."""
    sdks: list[Sdk] = field(default_factory=list)
    folders: set[str] = field(default_factory=set)
    """The digests of the user's own compilers that it has."""


class Built(Struct, frozen=True):
    bundle: parcels.Bundle
    warnings: list[str]
    worker: str = ""


async def report(
    call: Call, steps: list[Step], wanted: list[list[tuple[str, str]]], folders: list[Path]
) -> Report:
    def look() -> Report:
        if unfit := _unfit(call, steps):
            return Report(unfit)
        with _opened(call) as context:
            found: list[Sdk] = []
            for ranges in wanted:
                with suppress(MissingError):
                    found += sdks.locate(
                        context, ranges, {}, accepted=call.accepted_licenses
                    ).values()
            digests = {trees.scan(context, path).digest for path in folders if path.exists()}
            return Report([], [replace(each, files={}) for each in found], digests)

    # Dask calls this in the worker's main thread, which must go on answering while an SDK is hashed.
    return await asyncio.to_thread(look)


def build(
    call: Call,
    plan: Plan,
    sources: Mapping[str, parcels.Files],
    fetched: Mapping[str, parcels.Files],
    inputs: Mapping[str, Built],
) -> Built:
    """The plan's one wanted step. `fetched` are entries of the caller's store, by their path in it."""
    (step_id,) = plan.wanted
    # One that joined after the call began has not been asked for its report.
    if unfit := _unfit(call, [plan.steps[step_id]]):
        raise BuildctlError(
            f"the worker {_name()} cannot build: {'; '.join(unfit)}", remedy="run again"
        )
    with _opened(call) as context, context.store.scratch() as scratch:
        shared = Shared(context, call.cache) if call.cache else None
        if not (result := results.find(context, step_id)):
            for entry, parcel in fetched.items():
                kind, name = entry.split("/")
                is_sound = partial(_is_whole, context, parcel)
                context.store.ensure(kind, name, partial(parcels.unpack_tree, parcel), is_sound)
            supplies = Supplies(
                dict(plan.supplies.trees),
                _sdks(context, plan.steps[step_id]),
                values=plan.supplies.values,
            )
            for digest, parcel in sources.items():
                supplies.trees[digest] = parcels.unpack_tree(
                    parcel, scratch / digest / parcel.tree.root.name
                )
            plan = replace(plan, supplies=supplies)
            done = {
                each: parcels.receive(context, shared, each, built.bundle)
                for each, built in inputs.items()
            }
            scheduler.fetch(context, plan, [step_id])
            with _starting:
                pool = _pool(call.jobs)
            try:
                result = making.make(context, plan, step_id, done, pool)
            except BuildctlError as error:
                error.remedy = f"{error.remedy}\nthis happened on the worker {_name()}".strip()
                for digest, parcel in sources.items():
                    error.detail = error.detail.replace(
                        shown(supplies.trees[digest].root), str(parcel.tree.root)
                    )
                raise
        assert isinstance(context.reporter, _Warnings)
        return Built(parcels.send(shared, step_id, result), context.reporter.messages, _name())


class _Warnings(Reporter):
    def __init__(self) -> None:
        self.messages: list[str] = []

    def warn(self, message: str) -> None:
        self.messages.append(message)


@contextmanager
def _opened(call: Call) -> Iterator[Context]:
    with (
        opened(Context(reporter=_Warnings(), offline=call.offline)) as context,
        context.store.scratch() as project,
    ):
        for name, content in call.descriptions.items():
            files.write(project / "toolchains/sdks" / f"{name}.yaml", content)
        yield replace(context, project=project)


def _unfit(call: Call, steps: list[Step]) -> list[str]:
    return (
        versions.differing(steps)
        if results.fingerprint() == call.fingerprint
        else ["it has another buildctl"]
    )


def _name() -> str:
    return str(get_worker().name)


def _is_whole(context: Context, parcel: parcels.Files, path: Path) -> bool:
    return trees.scan(context, path, follow=False).digest == parcel.tree.digest


def _sdks(context: Context, step: Step) -> dict[str, Sdk]:
    found = (
        sdks.locate(context, [(name, pin.version) for name, pin in step.sdks.items()], {})
        if step.sdks
        else {}
    )
    for name in (name for name, each in found.items() if each.pin.digest != step.sdks[name].digest):
        raise BuildctlError(f"{found[name].path} changed during the build", remedy="run again")
    return {each.pin.digest: each for each in found.values()}


@cache
def _pool(jobs: int | None) -> JobPool:
    """One for all the steps that the worker's threads build at a time."""
    pool = JobPool(jobs or default_count())
    atexit.register(pool.close)
    return pool
