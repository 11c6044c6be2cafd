"""This executor runs jobs on this machine."""

from collections.abc import Sequence
from functools import partial

from buildctl.builders import jobs
from buildctl.engine import fetching, lifecycle
from buildctl.engine.job import Job
from buildctl.engine.results import Result
from buildctl.engine.sharing import Shared
from buildctl.planning.plan import Plan
from buildctl.store.context import Context


class LocalExecutor:
    """This builds in threads, whose compilers all draw on one pool of jobs."""

    def __init__(self, context: Context, job_count: int | None, shared: Shared | None) -> None:
        self._shared = shared
        self._context = context
        self._pool = jobs.JobPool(job_count or jobs.default_count())

    def start(self, plan: Plan, step_ids: Sequence[str]) -> int:
        """Allow one build more than the pool has jobs, since each also copies, checks and packs."""
        return self._pool.count + 1

    def downloads(self, plan: Plan, step_id: str) -> fetching.Downloads:
        """Return all that the step takes from the network."""
        return fetching.downloads_of(self._context, plan.steps[step_id], plan.supplies)

    def run(self, job: Job) -> Result:
        """Build the job's bundle."""
        self._pool.check()
        install = partial(fetching.install, self._context, job.step)
        build = partial(lifecycle.run, self._context, job, self._pool, install)
        return self._shared.with_objects(job, build) if self._shared else build()

    def cancel(self) -> None:
        """End the commands that run."""
        self._pool.cancel()

    def close(self) -> None:
        """Remove the pool."""
        self._pool.close()
