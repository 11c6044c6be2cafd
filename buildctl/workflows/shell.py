"""This command opens the folder of the last build, in the world that the build had."""

import os
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Unpack

from buildctl.builders import jobs, mounts
from buildctl.builders.workspace import Workspace
from buildctl.core import process
from buildctl.core.errors import MissingError, UsageError
from buildctl.engine import execution, fetching, work_folder
from buildctl.engine.job import Job, project_name
from buildctl.planning.plan import Plan, plan
from buildctl.planning.request import Request, Selection
from buildctl.store.context import Context, opened


def shell(
    *recipes: str | Path | Request,
    command: Sequence[str] = (),
    context: Context | None = None,
    **selection: Unpack[Selection],
) -> int:
    """Run a command there, or else bash, and return its exit status."""
    request = Request.of(recipes, selection)
    with opened(context) as context, closing(jobs.JobPool(jobs.default_count())) as pool:
        planned = plan(context, request)
        step_id = _choose_step(context, planned)
        names = planned.work_name(step_id), project_name(planned, step_id)
        job = Job(step_id, planned.steps, {}, {}, planned.supplies, *names)
        install = partial(fetching.install, context, job.step)
        with work_folder.open_workspace(context, job, pool, install) as workspace, pool.slot():
            work_folder.forget_compiled(workspace)
            return _interact(workspace, command or ["bash", "--norc"])


def _choose_step(context: Context, planned: Plan) -> str:
    """A dependency that has failed goes before the recipe that was asked for."""
    _, missing = execution.survey(context, planned)
    failed = [step_id for step_id in planned.steps if step_id in missing]
    for step_id in (*failed, *planned.wanted):
        entry = context.store.use("work", planned.work_name(step_id))
        if (entry / work_folder.ROOT / "bin").is_dir():
            return step_id
    raise UsageError(
        f"there is no build folder of {planned.steps[planned.wanted[0]].title}",
        remedy="run `buildctl build` with the same arguments: one that fails leaves its folder",
    )


def _interact(workspace: Workspace, command: Sequence[str]) -> int:
    step = workspace.step
    # Nobody would answer if a script asked for its program, so all are there from the start.
    for role in step.conda:
        if role.is_on_demand:
            # Offline, a shell without them is better than none.
            with suppress(MissingError):
                workspace.on_demand.provide(role)
    folders = [*map(workspace.build_folder, ["", *reversed(step.stages)]), workspace.root]
    cwd = next(folder for folder in folders if workspace.real(folder).is_dir())
    workspace.context.reporter.note(
        f"in {cwd}, which is {workspace.real(cwd)} outside;"
        " the sources are copies, and the next build starts afresh"
    )
    environment = workspace.environment | {
        "PS1": f"({step.recipe.name}) \\W \\$ ",
        "PWD": str(cwd),
        "TERM": os.environ.get("TERM", "dumb"),
    }
    confined = workspace.world.confine(command, cwd, [mounts.JOBS])
    return process.interact(confined, env=environment, cwd=workspace.world.start_folder(cwd))
