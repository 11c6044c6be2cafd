"""This command says what a build would do, and which input is the reason."""

from pathlib import Path
from typing import Unpack

from buildctl.core.documents import Record
from buildctl.engine import execution, history
from buildctl.planning.plan import Plan, plan
from buildctl.planning.request import Request, Selection
from buildctl.store.context import Context, opened


class Explanation(Record, frozen=True):
    """This says why a bundle would be built or, if it is up to date, why it last was."""

    bundle: str
    up_to_date: bool
    reasons: list[str]


def explain(
    *recipes: str | Path | Request, context: Context | None = None, **selection: Unpack[Selection]
) -> list[Explanation]:
    """Return an explanation for each bundle that the same call of `build` would involve."""
    request = Request.of(recipes, selection)
    with opened(context) as context:
        planned = plan(context, request)
        found, missing = execution.survey(context, planned)
        explanations = []
        for step_id, step in planned.steps.items():
            if step_id in found:
                reasons = _last_reasons(context, planned, step_id)
                explanations.append(Explanation(step.title, up_to_date=True, reasons=reasons))
            elif step_id in missing:
                reasons = history.reasons(context, planned, step_id)
                explanations.append(Explanation(step.title, up_to_date=False, reasons=reasons))
        return explanations


def _last_reasons(context: Context, planned: Plan, step_id: str) -> list[str]:
    last = history.last(context, planned, step_id)
    if last and history.is_of(last, planned, step_id):
        return last.reasons
    return []
