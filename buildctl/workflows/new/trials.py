"""This module tries a draft with CMake, and fetches of its downloads only what the user allows."""

from collections.abc import Callable

from buildctl.engine.trial import running
from buildctl.engine.trial.running import Trial
from buildctl.engine.trial.stand_ins import StandIns
from buildctl.inputs import lock
from buildctl.inputs.project_downloads import addresses
from buildctl.planning.plan import Plan, plan
from buildctl.planning.request import Request
from buildctl.recipe.step import Download
from buildctl.store.context import Context
from buildctl.workflows.new.draft import Draft


class Trials:
    """This runs the trials of one draft, and remembers what they have downloaded or asked for."""

    def __init__(
        self, context: Context, draft: Draft, may_fetch: Callable[[str], bool] | None
    ) -> None:
        self.draft = draft
        self.stand_ins = StandIns()
        self.unfetched: list[str] = []
        """These are the patterns of the downloads that have stand-ins."""
        self.declined: set[str] = set()
        """The user has said no to these patterns."""
        self._context = context
        self._may_fetch = may_fetch
        self._pins: dict[str, Download] = {}

    def run(self, *, compile_samples: bool = False) -> Trial:
        """Try the draft as it stands, and again whenever the user allows another address."""
        while True:
            trial = running.configure(
                self._context,
                self._plan(),
                self._pins,
                self.stand_ins,
                compile_samples=compile_samples,
            )
            if not self._ask_about(trial):
                return trial

    def keep_pins(self, trial: Trial) -> None:
        """Put what a trial has downloaded into the lock, so that a build gets the same files."""
        if not trial.downloads:
            return
        (step,) = self._plan().steps.values()
        path = lock.find(self.draft.path.resolve(), self._context.project)
        pins = lock.Lock(self._context, path)
        known = pins.downloads(step.recipe.name)
        pins.set_downloads(step.recipe.name, known | {step.configuration: trial.downloads})
        pins.save()

    def _plan(self) -> Plan:
        self.draft.save()
        return plan(self._context, Request([self.draft.path.resolve()], arch="aarch64"))

    def _ask_about(self, trial: Trial) -> bool:
        """Ask the user about each new address, and tell whether any is allowed."""
        if self._may_fetch is None:
            return False
        count = len(self.draft.downloads)
        for pattern in patterns_wanted(trial):
            if pattern in self.declined or pattern in self.draft.downloads:
                continue
            if self._may_fetch(pattern):
                self.draft.downloads.append(pattern)
            else:
                self.declined.add(pattern)
        return len(self.draft.downloads) > count


def patterns_wanted(trial: Trial) -> list[str]:
    """Return a pattern for each address that the project has asked for in vain."""
    patterns = []
    for address in trial.unlisted:
        # With a `*` in an address, a project would allow itself more than it has asked for.
        if "*" not in address and address.isprintable():
            patterns.append(addresses.pattern_for(address))
    return patterns
