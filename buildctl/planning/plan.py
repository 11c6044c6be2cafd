"""A plan holds the steps of a call, and says where this machine has their local inputs."""

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from buildctl.core import digests
from buildctl.core.errors import UsageError
from buildctl.inputs.supplies import Supplies
from buildctl.planning.graph import Graph, NodeKey
from buildctl.planning.pinning import StepMaker
from buildctl.planning.request import Request
from buildctl.recipe.step import Step
from buildctl.store.context import Context


class Plan(Struct, frozen=True):
    """This is all that the engine needs to know in order to build."""

    steps: dict[str, Step]
    """The steps stand here by id, each after all that it depends on."""
    wanted: list[str]
    """These are the ids of the steps that were asked for."""
    supplies: Supplies
    files: dict[str, Path] = {}
    """Each step's recipe file tells apart the work folders of two checkouts."""

    def closure(self, ids: Iterable[str], *, tools: bool) -> list[str]:
        """Return the steps, then all that they need at any depth, with or without their tools."""
        found = dict.fromkeys(ids)
        queue = list(found)
        for step_id in queue:
            step = self.steps[step_id]
            dependencies = step.dependencies if tools else step.needs
            for dependency in dependencies:
                if dependency not in found:
                    found[dependency] = None
                    queue.append(dependency)
        return queue

    def work_name(self, step_id: str) -> str:
        """Return the name of a step's work folder, which no edit of a recipe or source changes."""
        step = self.steps[step_id]
        digest = digests.of_data([self.files.get(step_id), step.platform.name, step.variant])
        return f"{step.recipe.name}-{digest[:8]}"

    def inputs(self, step: Step) -> list[str]:
        """Return the steps whose results a build of this one unpacks."""
        return [*self.closure(step.needs, tools=False), *step.tools.values()]


def plan(
    context: Context, request: Request, *, update_lock: bool | None = None, pin_all: bool = False
) -> Plan:
    """Return the plan for a request, and write new pins into the lock.

    If `update_lock` is given, the lock is all that is wanted, and SDKs are left out.
    With `pin_all`, the lock also gets the pins that come with buildctl, such as the compiler.
    """
    graph = Graph(context, request, update_lock=bool(update_lock))
    maker = StepMaker(context, request, graph, update_lock)
    ids: dict[NodeKey, str] = {}
    steps: dict[str, Step] = {}
    files: dict[str, Path] = {}
    for key, node in graph.nodes.items():
        needs = [ids[need] for need in node.needs]
        tools = {name: ids[tool] for name, tool in node.tools.items()}
        step = maker.pin(key, needs, tools)
        step_id = step.id
        ids[key] = step_id
        steps[step_id] = step
        files[step_id] = node.resolved.file
    maker.save()
    if pin_all:
        maker.save_defaults()
    wanted = list(dict.fromkeys(ids[key] for key in graph.wanted))
    _require_distinct_titles(steps[step_id] for step_id in wanted)
    return Plan(steps, wanted, maker.supplies, files)


def _require_distinct_titles(steps: Iterable[Step]) -> None:
    titles = set()
    for step in steps:
        if step.title in titles:
            raise UsageError(
                f"two different builds would both be called {step.title}",
                remedy="build them in two calls",
            )
        titles.add(step.title)
