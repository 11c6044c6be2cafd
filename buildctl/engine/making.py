"""Making one step's bundle, once its inputs are on this machine and its dependencies are built."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from buildctl.builders.jobs import JobPool
from buildctl.builders.workspace import Workspace
from buildctl.bundle import archive
from buildctl.core import digests, documents, files
from buildctl.engine import compiling, gathering, history, results, staging
from buildctl.engine.dependencies import Dependencies
from buildctl.engine.packing import Packer
from buildctl.engine.plan import Plan
from buildctl.engine.results import Outcome, Result
from buildctl.recipe import roles
from buildctl.store.context import Context


def make(
    context: Context, plan: Plan, step_id: str, done: Mapping[str, Result], pool: JobPool
) -> Result:
    """`done` has the result of each of the step's inputs."""
    step = plan.steps[step_id]
    needs = [done[each] for each in plan.closure(step.needs, tools=False)]
    tools = {name: done[each] for name, each in step.tools.items()}
    # Dependencies count by what they made, so one that was rebuilt to the same files stops the rebuild here.
    inputs = documents.plain(step) | {
        "needs": [result.outcome.payload for result in needs],
        "tools": {name: result.outcome.payload for name, result in tools.items()},
        "buildctl": results.fingerprint(),
    }
    pointer = context.store.use("builds", digests.of_data(inputs))
    compiled = False

    def write(path: Path) -> Outcome:
        nonlocal compiled
        with context.store.scratch() as scratch:
            packer = Packer(context, plan, step_id, done, scratch, path)
            if pointer.is_file() and (
                earlier := results.find(context, pointer.read_text(errors="replace"))
            ):
                outcome = _repack(packer, earlier, scratch / "tree")
            else:
                bundles = Dependencies(
                    [each.archive for each in needs], {n: each.archive for n, each in tools.items()}
                )
                outcome, compiled = _build(packer, bundles, inputs, pool), True
                files.write(pointer, step_id.encode())
        history.record(context, plan, step_id)
        return outcome

    return replace(results.ensure(context, step_id, write), compiled=compiled)


def _build(
    packer: Packer, dependencies: Dependencies, inputs: dict[str, Any], pool: JobPool
) -> Outcome:
    context, plan = packer.context, packer.plan
    step = plan.steps[packer.step_id]
    with (
        context.store.exclusive("work", plan.work_name(packer.step_id)) as root,
        context.reporter.task(f"build {step.title}") as task,
    ):
        workspace = Workspace(context, step, plan.supplies, pool, root)
        workspace.task = task
        for name in step.folders:
            ignored = plan.supplies.trees[step.local[roles.source(name)].digest].ignored
            if ignored:
                context.reporter.note(
                    f"the source `{name}` leaves out what git ignores: {', '.join(ignored[:10])};"
                    " list what the build needs under the source's `include`"
                )
        gathering.check_sdk_files(workspace)
        staged = staging.stage(
            workspace, compiling.compile_step(workspace, dependencies, inputs), dependencies
        )
        isolation = (
            "bubblewrap" if workspace.is_sandboxed else os.environ.get("BUILDCTL_CONTAINER", "none")
        )
        outcome = packer.pack(staged, isolation)
        context.store.discard(staged.tree if (root / "state").exists() else root)
        return outcome


def _repack(packer: Packer, earlier: Result, tree: Path) -> Outcome:
    restricted, outcome = archive.unpack(earlier.archive, tree).restricted, earlier.outcome
    return packer.pack(
        staging.Staged(tree, outcome.components, restricted, outcome.warnings), outcome.isolation
    )
