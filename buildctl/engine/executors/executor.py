"""This is what the scheduler asks of an executor."""

from collections.abc import Sequence
from typing import Protocol

from buildctl.engine.fetching import Downloads
from buildctl.engine.job import Job
from buildctl.engine.results import Result
from buildctl.planning.plan import Plan


class Executor(Protocol):
    """An executor runs jobs somewhere, and brings their results into this machine's store."""

    def start(self, plan: Plan, step_ids: Sequence[str]) -> int:
        """Get ready to build these steps, and return how many jobs may run at once."""

    def downloads(self, plan: Plan, step_id: str) -> Downloads:
        """Return what this machine must fetch before the step's job can run."""

    def run(self, job: Job) -> Result:
        """Run a job to its end. Several threads call this at once."""

    def cancel(self) -> None:
        """End the jobs that run, and let no more start."""

    def close(self) -> None:
        """Give back whatever `start` took."""
