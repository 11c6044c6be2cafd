"""This module carries out a plan: from the store, else from a shared cache, else by building."""

from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING

from buildctl.engine import results
from buildctl.engine.results import Result
from buildctl.planning.plan import Plan
from buildctl.recipe.roles import CondaRole
from buildctl.recipe.step import Step
from buildctl.store.context import Context

if TYPE_CHECKING:
    from buildctl.engine.executors.executor import Executor
    from buildctl.engine.sharing import Shared
    from buildctl.isolation.sandbox import SandboxStatus


def execute(
    context: Context,
    plan: Plan,
    *,
    jobs: int | None = None,
    shared: "Shared | None" = None,
    executor: "Executor | None" = None,
    before_building: Callable[[], None] | None = None,
) -> dict[str, Result]:
    """Return the result of each wanted step, and of those that were found or built for it."""
    done, missing = survey(context, plan, shared)
    if missing:
        # A call that has nothing to do would spend most of its time importing these.
        from buildctl.engine import history, scheduler
        from buildctl.engine.executors.local import LocalExecutor

        if before_building:
            before_building()

        def on_result(step_id: str, result: Result) -> None:
            history.record(context, plan, step_id)
            if shared:
                shared.put(step_id, result)

        with closing(executor or LocalExecutor(context, jobs, shared)) as running:
            scheduler.run(running, plan, missing, done, on_result)
    _warn_if_not_isolated(context, plan, done, is_local=executor is None)
    return done


def survey(
    context: Context, plan: Plan, shared: "Shared | None" = None
) -> tuple[dict[str, Result], list[str]]:
    """Return the results that are there already, and the steps to build.

    The dependencies of a step that is there are never looked at.
    """
    found: dict[str, Result] = {}
    missing: list[str] = []
    queue = list(plan.wanted)
    seen = set(queue)
    for step_id in queue:
        result = _find_in_store(context, step_id, plan.steps[step_id])
        if shared and result:
            shared.put(step_id, result)
        elif shared:
            result = shared.get(step_id)
        if result:
            found[step_id] = result
            continue
        missing.append(step_id)
        for each in plan.inputs(plan.steps[step_id]):
            if each not in seen:
                seen.add(each)
                queue.append(each)
    return found, missing


def _find_in_store(context: Context, step_id: str, step: Step) -> Result | None:
    """A result that was built with no sandbox serves only for as long as there is none."""
    result = results.find(context, step_id)
    if result is None or result.outcome.is_isolated:
        return result
    from buildctl.isolation import sandbox

    if sandbox.is_required() or _sandbox_status(context, step).program:
        context.store.discard(result.archive.parent)
        return None
    return result


def _warn_if_not_isolated(
    context: Context, plan: Plan, done: dict[str, Result], *, is_local: bool
) -> None:
    exposed = [step_id for step_id in plan.wanted if not done[step_id].outcome.is_isolated]
    if not exposed:
        return
    reason = "a worker has none"
    remedy = "run `buildctl doctor` on the workers"
    if is_local:
        status = _sandbox_status(context, plan.steps[exposed[0]])
        reason = status.reason or reason
        remedy = status.remedy or remedy
    context.reporter.warn(
        f"this was built with no sandbox, since {reason}\n"
        "  it may depend on files of this machine, so it stays out of shared caches\n"
        f"  {remedy}"
    )


def _sandbox_status(context: Context, step: Step) -> "SandboxStatus":
    from buildctl.inputs import conda
    from buildctl.isolation import sandbox

    return sandbox.probe(conda.location(context, step.conda[CondaRole.TOOLS]) / "bin/bwrap")
