"""Open the folder of a failed or kept build, with the environment and the sandbox that the build had."""

import os
from collections.abc import Sequence
from contextlib import closing

from buildctl.builders import jobs
from buildctl.builders.workspace import Workspace
from buildctl.core import files, process
from buildctl.core.errors import UsageError
from buildctl.engine import execution
from buildctl.engine.graph import Request
from buildctl.engine.plan import plan
from buildctl.store.context import Context, opened


def shell(request: Request, command: Sequence[str] = (), *, context: Context | None = None) -> int:
    """Run a command there, or bash, and return its exit status. A dependency that failed goes first."""
    with opened(context) as context:
        planned = plan(context, request)
        _, missing = execution.survey(context, planned)
        candidates = [*(each for each in planned.steps if each in missing), *planned.wanted]
        laid_out = (
            each
            for each in candidates
            if (context.store.use("work", planned.work_name(each)) / "bin").is_dir()
        )
        if (step_id := next(laid_out, None)) is None:
            raise UsageError(
                f"there is no build folder of {planned.steps[planned.wanted[0]].title}",
                remedy="run `buildctl build` with the same arguments: one that fails leaves its folder",
            )
        with (
            context.store.exclusive("work", planned.work_name(step_id)) as root,
            closing(jobs.JobPool(jobs.default_count())) as pool,
        ):
            # Whatever is done here by hand must not reach a bundle.
            files.remove(root / "state")
            workspace = Workspace(context, planned.steps[step_id], planned.supplies, pool, root)
            workspace.visible.append(context.store.root / "conan")
            folders = [
                *(workspace.build_folder(name) for name in ["", *reversed(workspace.step.stages)]),
                root,
            ]
            cwd = next(folder for folder in folders if folder.is_dir())
            context.reporter.note(
                f"in {cwd}; the sources are copies, in {root / 'src'}; the next build starts afresh"
            )
            prompt = {
                "PS1": f"({workspace.step.recipe.name}) \\W \\$ ",
                "TERM": os.environ.get("TERM", "dumb"),
            }
            words = workspace.confined(command or ["bash", "--norc"], cwd)
            with pool.slot():
                return process.interact(words, env=workspace.environment | prompt, cwd=cwd)
