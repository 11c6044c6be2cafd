"""This module takes in results that were made elsewhere, and offers ours to a shared cache."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from buildctl.core import digests
from buildctl.core.errors import BuildctlError
from buildctl.engine import results
from buildctl.engine.results import Outcome, Result
from buildctl.remotes.cache import CacheHit, CacheSettings, SharedCache
from buildctl.store.context import Context

if TYPE_CHECKING:
    from buildctl.engine.job import Job


class Shared:
    """This is a shared cache as the engine sees it, holding the results of steps."""

    def __init__(self, context: Context, settings: CacheSettings) -> None:
        self.settings = settings
        self._context = context
        self._cache = SharedCache(context, settings)
        self._is_held: dict[tuple[str, str], bool] = {}
        """This call has learnt whether the cache has these step ids with these digests."""

    def get(self, step_id: str) -> Result | None:
        """Bring a step's result from the cache into the store, if the cache has it."""
        with self._context.store.scratch() as scratch:
            hit = self.download(step_id, scratch)
            if hit is None:
                return None
            return adopt(self._context, step_id, scratch, self._outcome_of(hit))

    def download(self, step_id: str, folder: Path) -> CacheHit | None:
        """Write the files of a step's result into a folder, if the cache has it."""
        hit = self._cache.get(
            results.key(step_id),
            folder / results.ARCHIVE,
            step_id=step_id,
            debug=folder / results.DEBUG,
        )
        if hit:
            self._is_held[step_id, hit.sha256] = True
        return hit

    def put(self, step_id: str, result: Result) -> bool:
        """Offer a step's result to the cache, and tell whether the cache has it now."""
        outcome = result.outcome
        # Without a sandbox, a build may have read files of its machine that its key does not name.
        if not outcome.is_isolated:
            return False
        if (step_id, outcome.sha256) in self._is_held:
            return self._is_held[step_id, outcome.sha256]
        is_held = self._cache.put(
            results.key(step_id),
            result.archive,
            outcome.sha256,
            outcome.warnings,
            debug=result.debug,
            is_new=result.compiled,
        )
        self._is_held[step_id, outcome.sha256] = is_held
        return is_held

    def with_objects(self, job: "Job", build: Callable[[], Result], project: str = "") -> Result:
        """Run a job's build in this store, and share its compiled objects through the cache.

        A worker must be told the `project`, since only the caller can work that out.
        """
        from buildctl.engine.shared_objects import SharedObjects, project_of

        if not (job.step.cmake_stages or job.step.recipe.wheel):
            return build()
        objects = SharedObjects(self._context, self._cache, job, project or project_of(job))
        objects.fetch()
        result = build()
        # Objects go only where their bundle has gone, so all that keeps one out holds for both.
        if result.compiled and self.put(job.step_id, result):
            objects.offer()
        return result

    def _outcome_of(self, hit: CacheHit) -> Outcome:
        # How and when it was built is not known here, and its provenance must not pretend so.
        return Outcome(
            sha256=hit.sha256,
            payload=hit.manifest.payload_digest,
            debug=hit.manifest.debug,
            warnings=hit.warnings,
            isolation=f"unknown: taken from the cache {self._cache.remote.url}",
            started=0,
            finished=0,
        )


def adopt(context: Context, step_id: str, folder: Path, outcome: Outcome) -> Result:
    """Move a result's files from a scratch folder into the store, unless that has the result."""

    def move(archive: Path) -> Outcome:
        for path in folder.glob("*"):
            if path.is_file() and not path.is_symlink():
                path.rename(archive.with_name(path.name))
        if not archive.exists() or digests.of_file(archive) != outcome.sha256:
            raise BuildctlError("a bundle was damaged on its way to the store", remedy="run again")
        return outcome

    return results.ensure(context, step_id, move)
