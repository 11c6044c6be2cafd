"""This module finds the commits that a call's local sources are, and the CI run that it is in."""

import os
from functools import cached_property
from typing import TYPE_CHECKING

from buildctl.planning.plan import Plan
from buildctl.store.context import Context

if TYPE_CHECKING:
    from buildctl.inputs.checkouts import Checkout

# These are GitLab's, Jenkins's, Buildkite's and CircleCI's.
_VARIABLES_WITH_THE_RUN = ("CI_JOB_URL", "BUILD_URL", "BUILDKITE_BUILD_URL", "CIRCLE_BUILD_URL")


class Origins:
    """This asks git only when the answer is needed, since a call may have nothing to do."""

    def __init__(self, context: Context, plan: Plan) -> None:
        self._context = context
        self._plan = plan

    @cached_property
    def by_digest(self) -> dict[str, "Checkout"]:
        """Return the checkout of each local source that lies in one."""
        from buildctl.inputs import checkouts

        found = {}
        for digest in self._local_sources(list(self._plan.steps)):
            checkout = checkouts.describe(self._plan.supplies.trees[digest])
            if checkout:
                found[digest] = checkout
        return found

    def look_before_building(self) -> None:
        """Ask git now, since the user may go on working during the build. Name any stray file."""
        names = self._local_sources(list(self._plan.steps))
        for digest, checkout in self.by_digest.items():
            if checkout.untracked:
                self._context.reporter.note(
                    f"the source `{names[digest]}` has files that git does not track, and each"
                    f" changes the bundle: {checkout.some_untracked()};"
                    " commit them, or name them in .gitignore"
                )

    def commits(self, step_id: str) -> set[str]:
        """Return the commits that are checked out for a step. This asks less than `by_digest`."""
        from buildctl.inputs import checkouts

        sources = self._local_sources(self._plan.closure([step_id], tools=True))
        return {checkouts.head(self._plan.supplies.trees[digest]) for digest in sources} - {""}

    def _local_sources(self, step_ids: list[str]) -> dict[str, str]:
        """Return the name of each local source of the steps, by its digest."""
        names = {}
        for step_id in step_ids:
            step = self._plan.steps[step_id]
            for name in step.recipe.sources:
                local = step.local_source(name)
                if local:
                    names[local.digest] = name
        return names


def ci_run() -> str:
    """Return the address of the CI run that buildctl is part of, or "" outside one."""
    from buildctl.inputs import checkouts

    variables = os.environ
    if variables.get("GITHUB_RUN_ID"):
        server = variables.get("GITHUB_SERVER_URL", "https://github.com")
        repository = f"{server}/{variables.get('GITHUB_REPOSITORY')}"
        run = f"{repository}/actions/runs/{variables['GITHUB_RUN_ID']}"
        attempt = variables.get("GITHUB_RUN_ATTEMPT", "1")
        return checkouts.public_address(f"{run}/attempts/{attempt}")
    for name in _VARIABLES_WITH_THE_RUN:
        if variables.get(name):
            return checkouts.public_address(variables[name])
    return ""
