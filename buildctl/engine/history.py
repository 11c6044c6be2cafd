"""What each recipe was last built from, so that a rebuild can be explained."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from buildctl.core import differences, documents, files
from buildctl.core.documents import Record
from buildctl.engine import results
from buildctl.planning.plan import Plan
from buildctl.store.context import Context

_MOST_FILES = 10


class HistoryEntry(Record, frozen=True):
    inputs: dict[str, Any]
    contents: dict[str, dict[str, str]]
    """For each local input and SDK, its files."""
    reasons: list[str]


def record(context: Context, plan: Plan, step_id: str) -> None:
    entry = _entry(plan, step_id, reasons(context, plan, step_id))
    files.write(
        context.store.use("history", plan.work_name(step_id)), msgspec.msgpack.encode(entry)
    )


def last(context: Context, plan: Plan, step_id: str) -> HistoryEntry | None:
    try:
        return msgspec.msgpack.decode(
            context.store.use("history", plan.work_name(step_id)).read_bytes(), type=HistoryEntry
        )
    except (FileNotFoundError, ValueError):
        return None


def is_of(entry: HistoryEntry, plan: Plan, step_id: str) -> bool:
    return entry.inputs == _entry(plan, step_id, []).inputs


def reasons(context: Context, plan: Plan, step_id: str) -> list[str]:
    """How the step differs from the last one of its recipe, platform and options."""
    if (old := last(context, plan, step_id)) is None:
        return ["it had not been built here"]
    new = _entry(plan, step_id, [])
    found = []
    for difference in differences.between(old.inputs, new.inputs):
        kind, _, name = difference.path.partition(".")
        role = (
            name.removesuffix(".digest")
            if kind == "local"
            else f"sdks.{name.removesuffix('.digest')}"
        )
        if name.endswith(".digest") and role in old.contents and role in new.contents:
            found += _changed_files(role, old.contents[role], new.contents[role]) or [
                f"{role} changed"
            ]
        elif kind == "buildctl":
            found.append("buildctl itself changed")
        elif kind == "conda":
            found.append(f"the conda packages for `{name.partition('[')[0]}` changed")
        elif kind in ("needs", "tools"):
            found.append(f"{name}, one of its `{kind}`, {_verb(difference.old, difference.new)}")
        else:
            found.append(str(difference))
    return list(dict.fromkeys(found)) or ["its result was no longer in the store"]


def _entry(plan: Plan, step_id: str, why: list[str]) -> HistoryEntry:
    step, supplies = plan.steps[step_id], plan.supplies
    inputs = documents.plain(step) | {
        "needs": {str(plan.steps[each].recipe.name): each for each in step.needs},
        "buildctl": results.fingerprint(),
    }
    listings: dict[str, Mapping[str, str]] = {
        role: {
            name: f"{e.kind}:{e.content}"
            for name, e in supplies.trees[local.digest].entries.items()
        }
        for role, local in step.local.items()
    }
    listings |= {
        f"sdks.{name}": supplies.sdks[pin.digest].files
        for name, pin in step.sdks.items()
        if pin.digest in supplies.sdks
    }
    # The start of a digest tells a change just as well, and keeps the record of a large source small.
    contents = {
        role: {
            name.encode(errors="replace").decode(): entry[:18] for name, entry in listing.items()
        }
        for role, listing in listings.items()
    }
    return HistoryEntry(inputs, contents, why)


def _changed_files(role: str, old: dict[str, str], new: dict[str, str]) -> list[str]:
    def lines() -> Iterator[str]:
        for name in sorted(old.keys() | new.keys()):
            if old.get(name) != new.get(name):
                yield f"{role}: {name or 'the file'} {_verb(old.get(name), new.get(name))}"

    found = list(lines())
    more = len(found) - _MOST_FILES
    return found[:_MOST_FILES] + ([f"{role}: and {more} more files"] if more > 0 else [])


def _verb(old: object, new: object) -> str:
    return "was added" if old is None else "was removed" if new is None else "changed"
