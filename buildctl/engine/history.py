"""The history holds what each recipe was last built from, so that a rebuild can be explained."""

from typing import Any

import msgspec

from buildctl.core import differences, documents, files
from buildctl.core.differences import Difference
from buildctl.core.documents import Record
from buildctl.engine import results
from buildctl.planning.plan import Plan
from buildctl.store.context import Context

_MOST_FILES = 10
_MOST_FILES_IN_A_NOTE = 3
# The start of a digest tells a change just as well, and keeps the record of a large source small.
_DIGEST_LENGTH = 16

Listings = dict[str, dict[str, str]]
"""For each local input and SDK, this holds the start of each file's digest."""


class HistoryEntry(Record, frozen=True):
    """This is the last build of one recipe for one platform and choice of options."""

    inputs: dict[str, Any]
    contents: Listings
    reasons: list[str]
    """These say why it had to be built."""


def record(context: Context, plan: Plan, step_id: str) -> None:
    """Make a step that has just been built the last one, and say which files had changed."""
    inputs = _inputs(plan, step_id)
    contents = _listings(plan, step_id)
    why = _changes(last(context, plan, step_id), inputs, contents)
    path = context.store.use("history", plan.work_name(step_id))
    files.write(path, msgspec.msgpack.encode(HistoryEntry(inputs, contents, why)))
    changed_files = [line for line in why if line.partition(": ")[0] in contents]
    if changed_files:
        summary = "; ".join(changed_files[:_MOST_FILES_IN_A_NOTE])
        if len(changed_files) > _MOST_FILES_IN_A_NOTE:
            summary += "; `buildctl explain` lists more"
        context.reporter.note(f"{plan.steps[step_id].title} was built again: {summary}")


def last(context: Context, plan: Plan, step_id: str) -> HistoryEntry | None:
    """Return the last build of the step's recipe, platform and options, if there was one."""
    path = context.store.use("history", plan.work_name(step_id))
    try:
        return msgspec.msgpack.decode(path.read_bytes(), type=HistoryEntry)
    except (FileNotFoundError, ValueError):
        return None


def is_of(entry: HistoryEntry, plan: Plan, step_id: str) -> bool:
    """Tell whether an entry is about this very step."""
    return entry.inputs == _inputs(plan, step_id)


def reasons(context: Context, plan: Plan, step_id: str) -> list[str]:
    """Return a line for each way in which a step differs from the last build."""
    return _changes(last(context, plan, step_id), _inputs(plan, step_id), _listings(plan, step_id))


def _inputs(plan: Plan, step_id: str) -> dict[str, Any]:
    step = plan.steps[step_id]
    inputs: dict[str, Any] = documents.plain(step)
    inputs["needs"] = {str(plan.steps[each].recipe.name): each for each in step.needs}
    inputs["buildctl"] = results.fingerprint()
    return inputs


def _listings(plan: Plan, step_id: str) -> Listings:
    step = plan.steps[step_id]
    listings: Listings = {}
    for role, local in step.local.items():
        listings[role] = {}
        for name, entry in plan.supplies.trees[local.digest].entries.items():
            listings[role][_as_unicode(name)] = entry.kind + entry.content[:_DIGEST_LENGTH]
    for sdk_name, pin in step.sdks.items():
        if pin.digest in plan.supplies.sdks:
            sdk_files = plan.supplies.sdks[pin.digest].files
            listing = {_as_unicode(name): sdk_files[name][:_DIGEST_LENGTH] for name in sdk_files}
            listings[f"sdks.{sdk_name}"] = listing
    return listings


def _changes(old: HistoryEntry | None, inputs: dict[str, Any], contents: Listings) -> list[str]:
    if old is None:
        return ["it had not been built here"]
    lines = []
    for difference in differences.between(old.inputs, inputs):
        role = difference.path.removeprefix("local.").removesuffix(".digest")
        if difference.path.endswith(".digest") and role in old.contents and role in contents:
            lines += _changed_files(role, old.contents[role], contents[role])
        else:
            lines.append(_describe(difference))
    return list(dict.fromkeys(lines)) or ["its result was no longer in the store"]


def _describe(difference: Difference) -> str:
    kind, _, name = difference.path.partition(".")
    if kind == "buildctl":
        return "buildctl itself changed"
    if kind == "conda":
        return f"the conda packages for `{name.partition('[')[0]}` changed"
    if kind == "private-environment":
        return f"the variable {name} {_verb(difference.old, difference.new)}"
    if kind in ("needs", "tools"):
        return f"{name}, one of its `{kind}`, {_verb(difference.old, difference.new)}"
    return str(difference)


def _changed_files(role: str, old: dict[str, str], new: dict[str, str]) -> list[str]:
    changed = [name for name in old.keys() | new.keys() if old.get(name) != new.get(name)]
    lines = []
    for name in sorted(changed)[:_MOST_FILES]:
        lines.append(f"{role}: {name or 'the file'} {_verb(old.get(name), new.get(name))}")
    if len(changed) > _MOST_FILES:
        lines.append(f"{role}: and {len(changed) - _MOST_FILES} more files")
    return lines or [f"{role} changed"]


def _verb(old: object, new: object) -> str:
    if old is None:
        return "was added"
    if new is None:
        return "was removed"
    return "changed"


def _as_unicode(file_name: str) -> str:
    return file_name.encode(errors="replace").decode()
