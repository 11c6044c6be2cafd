"""A trial pins what the recipe allows while CMake waits, so one run shows nested downloads too."""

import threading
from pathlib import Path

from buildctl.builders.downloads.pins import PinnedDownloads, UnpinnedDownload
from buildctl.engine.job import Job
from buildctl.inputs.project_downloads import addresses, fetching
from buildctl.recipe.step import Download
from buildctl.store.context import Context


class TrialDownloads(PinnedDownloads):
    """This adds to `known`, which has the pins of earlier trials by their titles."""

    def __init__(self, context: Context, job: Job, known: dict[str, Download]) -> None:
        super().__init__(context, job.step, job.supplies)
        self._recipe = job.step.recipe
        self._known = known
        self._pinning = threading.Lock()

    def find(self, wanted: Download, scratch: Path) -> tuple[Download, Path]:
        """Return a download's pin and its file, or refuse one that the recipe does not list."""
        try:
            return super().find(wanted, scratch)
        except UnpinnedDownload:
            if not addresses.matches(wanted.url, self._recipe.downloads):
                brief = f"{self._recipe.name} downloads {wanted.url}"
                raise fetching.refusal(self._recipe, wanted.url, brief) from None
        with self._pinning:
            if wanted.title not in self._known:
                self._known[wanted.title] = fetching.pin(self.context, self._recipe, wanted)
        pinned = self._known[wanted.title]
        self.used.add(pinned)
        return pinned, fetching.fetch(self.context, self._recipe, pinned)
