"""Say what a build would do, and which input is the reason."""

from buildctl.core.documents import Record
from buildctl.engine import execution, history
from buildctl.planning.plan import plan
from buildctl.planning.request import Request
from buildctl.store.context import Context, opened


class Explanation(Record, frozen=True):
    bundle: str
    up_to_date: bool
    reasons: list[str]
    """Why it would be built or, if it is up to date, why it last was."""


def explain(request: Request, *, context: Context | None = None) -> list[Explanation]:
    with opened(context) as context:
        planned = plan(context, request)
        found, missing = execution.survey(context, planned)
        explanations = []
        for step_id, step in planned.steps.items():
            if step_id in found:
                last = history.last(context, planned, step_id)
                reasons = last.reasons if last and history.is_of(last, planned, step_id) else []
                explanations.append(Explanation(step.title, True, reasons))
            elif step_id in missing:
                explanations.append(
                    Explanation(step.title, False, history.reasons(context, planned, step_id))
                )
        return explanations
