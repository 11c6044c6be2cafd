"""Carrying out a plan: from the store if it has the result, else from a shared cache, else by building."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from buildctl.engine import results
from buildctl.engine.plan import Plan
from buildctl.engine.results import Result
from buildctl.store.context import Context

if TYPE_CHECKING:
    from buildctl.engine.sharing import Shared

Share = Callable[[str, Result], object]
Runner = Callable[
    [Context, Plan, list[str], Mapping[str, Result], int | None, Share], dict[str, Result]
]
"""Builds what is missing, as `scheduler.run` does on this machine."""


def execute(
    context: Context,
    plan: Plan,
    *,
    jobs: int | None = None,
    shared: "Shared | None" = None,
    runner: Runner | None = None,
) -> dict[str, Result]:
    """The result of each wanted step, and of those that had to be looked up or built for it."""
    found, missing = survey(context, plan, shared)
    if not missing:
        return found
    if runner is None:
        from buildctl.engine import scheduler

        runner = scheduler.run
    return runner(context, plan, missing, found, jobs, shared.put if shared else lambda *_: None)


def survey(
    context: Context, plan: Plan, shared: "Shared | None" = None
) -> tuple[dict[str, Result], list[str]]:
    """What is there already, and the steps to build. What a step that is there depends on is never looked at."""
    found: dict[str, Result] = {}
    missing: list[str] = []
    queue, seen = list(plan.wanted), set(plan.wanted)
    for step_id in queue:
        if result := results.find(context, step_id):
            found[step_id] = result
            if shared:
                shared.put(step_id, result)
        elif shared and (result := shared.get(step_id)):
            found[step_id] = result
        else:
            missing.append(step_id)
            queue += (
                fresh := [
                    each
                    for each in dict.fromkeys(plan.inputs(plan.steps[step_id]))
                    if each not in seen
                ]
            )
            seen.update(fresh)
    return found, missing
