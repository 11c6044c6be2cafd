"""Handing a plan's steps to Dask, and collecting their results."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import distributed

from buildctl.core.errors import BuildctlError, MissingError
from buildctl.engine.executors import parcels, worker
from buildctl.engine.results import Result
from buildctl.engine.sharing import Shared
from buildctl.inputs import downloads, git, trees
from buildctl.inputs.supplies import Supplies
from buildctl.inputs.trees import Tree
from buildctl.planning.plan import Plan
from buildctl.recipe.step import Step
from buildctl.store.context import Context

_CHECK_SECONDS, _CHECKS_WITHOUT_WORKERS = 2, 5


def run(
    context: Context,
    client: Any,
    call: worker.Call,
    plan: Plan,
    places: Mapping[str, list[str] | None],
    found: Mapping[str, Result],
    shared: Shared | None,
) -> dict[str, Result]:
    token = os.urandom(6).hex()
    futures: dict[str, Any] = {}

    def submit(
        name: str, function: Any, *arguments: object, workers: list[str] | None = None
    ) -> None:
        futures[name] = client.submit(
            function, *arguments, key=f"buildctl-{token}-{name}", workers=workers
        )

    def sent(tree: Tree) -> Any:
        if (name := f"tree-{tree.digest}") not in futures:
            submit(name, _given, parcels.pack_tree(tree))
        return futures[name]

    try:
        for step_id, workers in places.items():
            step = plan.steps[step_id]
            for each in set(plan.inputs(step)) - futures.keys():
                submit(each, _given, worker.Built(parcels.send(shared, each, found[each]), []))
            part, local = _part(plan, step_id)
            sources = {digest: sent(plan.supplies.trees[digest]) for digest in local}
            fetched = {entry: sent(tree) for entry, tree in _private(context, step, plan.supplies)}
            inputs = {each: futures[each] for each in plan.inputs(step)}
            submit(step_id, worker.build, call, part, sources, fetched, inputs, workers=workers)
        done = dict(found)
        with context.reporter.task("build on the cluster") as task:
            for number, (step_id, built) in enumerate(_finished(client, plan, places, futures), 1):
                done[step_id] = parcels.receive(context, shared, step_id, built.bundle)
                verb = "has built" if built.bundle.compiled else "had"
                context.reporter.note(f"{built.worker} {verb} {plan.steps[step_id].title}")
                for warning in built.warnings:
                    context.reporter.warn(f"on {built.worker}: {warning}")
                task.update(number, len(places))
        return done
    finally:
        for future in futures.values():
            future.release()


def _given(value: object) -> object:
    return value


def _part(plan: Plan, step_id: str) -> tuple[Plan, set[str]]:
    """What a worker needs of the plan for one step, and the digests of the local inputs to send with it."""
    steps = {each: plan.steps[each] for each in plan.closure([step_id], tools=True)}
    own = steps[step_id].local
    in_place = {local.digest for role, local in own.items() if role.startswith("folders.")}
    sent = {local.digest for role, local in own.items() if not role.startswith("folders.")}
    sent |= {
        local.digest for step in steps.values() for local in step.local.values() if local.carried
    }
    supplies = Supplies({digest: plan.supplies.trees[digest] for digest in in_place})
    for digest in steps[step_id].private_environment.values():
        supplies.values[digest] = plan.supplies.values[digest]
    return Plan(steps, [step_id], supplies, {step_id: plan.files[step_id]}), sent


def _private(context: Context, step: Step, supplies: Supplies) -> Iterator[tuple[str, Tree]]:
    """Sources that only the caller can fetch, from its own disk or with a password, as entries of the store."""
    for name, source in step.recipe.sources.items():
        if f"sources.{name}" in step.local or source.pypi:
            continue
        public = [source.git] if source.git else [source.url, *source.mirrors]
        pinned = supplies.addresses.get(f"{source.git} {source.commit}", source.git)
        real = [pinned] if source.git else list(map(supplies.address, public))
        if real == public and not any(address.startswith("file:") for address in real):
            continue
        if source.git:
            entry = git.checkout(context, pinned, source.commit, source.submodules).root.parent
        else:
            entry = downloads.fetch(context, real, source.sha256)
        yield (
            f"{'git' if source.git else 'downloads'}/{entry.name}",
            trees.scan(context, entry, follow=False),
        )


def _finished(
    client: Any, plan: Plan, places: Mapping[str, list[str] | None], futures: Mapping[str, Any]
) -> Iterator[tuple[str, worker.Built]]:
    """Dask would wait for ever for a worker that may never come back."""
    pending, deserted = dict(places), 0
    while pending:
        with suppress(TimeoutError):
            waiting = [futures[each] for each in pending]
            distributed.wait(waiting, _CHECK_SECONDS, "FIRST_COMPLETED")  # type: ignore[no-untyped-call]
        for step_id in [each for each in pending if futures[each].done()]:
            # A result whose worker has just died is being made again.
            try:
                built = _result(futures[step_id], plan.steps[step_id])
            except TimeoutError:
                continue
            del pending[step_id]
            yield step_id, built
        alive = client.nthreads().keys()
        stuck = [
            each
            for each, workers in pending.items()
            if not (alive & set(workers) if workers else alive)
        ]
        if (deserted := deserted + 1 if stuck else 0) > _CHECKS_WITHOUT_WORKERS:
            raise MissingError(
                f"every worker that can build {plan.steps[stuck[0]].title} has gone",
                remedy="start one, and run again",
            )


def _result(future: Any, step: Step) -> worker.Built:
    try:
        built: worker.Built = future.result(_CHECK_SECONDS * 30)
    except (BuildctlError, TimeoutError):
        raise
    except Exception as cause:
        raise BuildctlError(
            f"the cluster could not build {step.title}",
            detail=f"{type(cause).__name__}: {cause}",
            remedy="look at the logs of the scheduler and the workers",
        ) from cause
    return built
