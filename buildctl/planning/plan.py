"""The plan of a call: its steps with every input pinned, and where this machine has the local ones."""

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from buildctl.core import digests
from buildctl.core.errors import UsageError
from buildctl.inputs.supplies import Supplies
from buildctl.planning.graph import Graph, Key
from buildctl.planning.pinning import Pinner
from buildctl.planning.request import Request
from buildctl.recipe.step import Step
from buildctl.store.context import Context


class Plan(Struct, frozen=True):
    steps: dict[str, Step]
    """By id. Each comes after all that it depends on."""
    wanted: list[str]
    supplies: Supplies
    files: dict[str, Path] = {}
    """Each step's recipe, which tells apart the work folders of two checkouts."""

    def closure(self, ids: Iterable[str], *, tools: bool) -> list[str]:
        """The steps and all that they need at any depth, with or without their tools; dependants come first."""
        found = dict.fromkeys(ids)
        queue = list(found)
        for each in queue:
            step = self.steps[each]
            fresh = [
                other
                for other in (step.dependencies if tools else step.needs)
                if other not in found
            ]
            found.update(dict.fromkeys(fresh))
            queue += fresh
        return list(found)

    def work_name(self, step_id: str) -> str:
        """Stays the same while the recipe and its sources are edited."""
        step = self.steps[step_id]
        return f"{step.recipe.name}-{digests.of_data([self.files.get(step_id), step.platform.name, step.variant])[:8]}"

    def inputs(self, step: Step) -> list[str]:
        """The steps whose results a build of this one unpacks."""
        return [*self.closure(step.needs, tools=False), *step.tools.values()]


def plan(context: Context, request: Request, *, update_lock: bool | None = None) -> Plan:
    """New pins go into the lock. With `update_lock` given, the lock is all that is wanted, and SDKs are left out."""
    graph = Graph(context, request)
    pinner = Pinner(context, request, graph, update_lock)
    ids: dict[Key, str] = {}
    result = Plan({}, [], pinner.supplies)
    for key, node in graph.nodes.items():
        step = pinner.pin(
            node.resolved,
            [ids[each] for each in node.needs],
            {n: ids[k] for n, k in node.tools.items()},
        )
        ids[key] = step.id
        result.steps[ids[key]], result.files[ids[key]] = step, node.resolved.file
    pinner.save()
    result.wanted.extend(dict.fromkeys(ids[key] for key in graph.wanted))
    titles: dict[str, str] = {}
    for each in result.wanted:
        if titles.setdefault(title := result.steps[each].title, each) != each:
            raise UsageError(
                f"two different builds would both be called {title}",
                remedy="build them in two calls",
            )
    return result
