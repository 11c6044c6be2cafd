"""This module finds the commits that a call's local sources are, and the CI run that it is in."""

import os
from collections.abc import Iterator
from functools import cached_property

from buildctl.inputs import checkouts
from buildctl.inputs.checkouts import Checkout
from buildctl.inputs.trees import Tree
from buildctl.planning.plan import Plan
from buildctl.recipe.reading import shown
from buildctl.store.context import Context

# These are GitLab's, Jenkins's, Buildkite's and CircleCI's.
_VARIABLES_WITH_THE_RUN = ("CI_JOB_URL", "BUILD_URL", "BUILDKITE_BUILD_URL", "CIRCLE_BUILD_URL")


class Origins:
    """This asks git only when the answer is needed, since a call may have nothing to do."""

    def __init__(self, context: Context, plan: Plan) -> None:
        self._context = context
        self._plan = plan

    @cached_property
    def by_digest(self) -> dict[str, Checkout]:
        """Return the checkout of each local source that lies in one."""
        found = {}
        for digest, tree in dict(self._local_sources()).items():
            checkout = checkouts.describe(tree)
            if checkout:
                found[digest] = checkout
        return found

    def look_before_building(self) -> None:
        """Ask git now, since the user may go on working during the build. Name any stray file."""
        for digest, checkout in self.by_digest.items():
            if checkout.untracked:
                self._context.reporter.note(
                    f"{shown(self._plan.supplies.trees[digest].root)} has files that git does not"
                    f" track, and each changes the bundle: {checkouts.listed(checkout.untracked)};"
                    " commit them, or name them in .gitignore"
                )

    def commits(self, step_id: str) -> set[str]:
        """Return the commits that are checked out for a step. This asks less than `by_digest`."""
        steps = self._plan.closure([step_id], tools=True)
        return {checkouts.head(tree) for _, tree in self._local_sources(steps)} - {""}

    def _local_sources(self, steps: list[str] | None = None) -> Iterator[tuple[str, Tree]]:
        for step_id in steps or self._plan.steps:
            step = self._plan.steps[step_id]
            for name in step.recipe.sources:
                local = step.local_source(name)
                if local:
                    yield local.digest, self._plan.supplies.trees[local.digest]


def ci_run() -> str:
    """Return the address of the CI run that buildctl is part of, or "" outside one."""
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
