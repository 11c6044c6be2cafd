"""A job is the work of building one step. Every executor is given the same."""

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from buildctl.core import digests
from buildctl.engine.results import Result
from buildctl.inputs.supplies import Supplies
from buildctl.planning.plan import Plan
from buildctl.recipe.step import Step


class Job(Struct, frozen=True):
    """This is a step with all that building it takes, except for downloads."""

    step_id: str
    steps: dict[str, Step]
    """The step and all that it depends on stand here by id, for the manifest."""
    needs: dict[str, Result]
    """These are the bundles that it needs at any depth, by step id."""
    tools: dict[str, Result]
    """These are its tools' bundles, by the names that the recipe gives them."""
    supplies: Supplies
    work_name: str
    """This names its work folder in the store."""
    project_name: str
    """This names the cache of objects that it may read and write."""
    places: list[Path] = []
    """These are where the caller has its recipe and its local sources."""

    @property
    def step(self) -> Step:
        """Return the step to build."""
        return self.steps[self.step_id]


def for_step(plan: Plan, step_id: str, done: Mapping[str, Result]) -> Job:
    """Return the job for a step. `done` must have the result of each of its inputs."""
    step = plan.steps[step_id]
    return Job(
        step_id=step_id,
        steps={each: plan.steps[each] for each in plan.closure([step_id], tools=True)},
        needs={each: done[each] for each in plan.closure(step.needs, tools=False)},
        tools={name: done[each] for name, each in step.tools.items()},
        supplies=plan.supplies,
        work_name=plan.work_name(step_id),
        project_name=project_name(plan, step_id),
        places=_places(plan, step_id),
    )


def project_name(plan: Plan, step_id: str) -> str:
    """Name a project by where its recipe and local sources lie, which no build can choose."""
    return f"{plan.steps[step_id].recipe.name}-{digests.of_data(_places(plan, step_id))[:16]}"


def _places(plan: Plan, step_id: str) -> list[Path]:
    step = plan.steps[step_id]
    places = [plan.files[step_id]] if step_id in plan.files else []
    for name in step.recipe.sources:
        local = step.local_source(name)
        if local:
            tree = plan.supplies.trees[local.digest]
            # The next version of an archive has another name in the same folder.
            places.append(tree.root.parent if tree.is_file else tree.root)
    return places
