"""Moves results between the store and a shared cache, whose rules are in remotes/cache.py."""

from itertools import takewhile
from pathlib import Path

from buildctl.engine import results
from buildctl.engine.results import Outcome, Result
from buildctl.remotes.cache import CacheHit, CacheSettings, SharedCache
from buildctl.store.context import Context

Settings = CacheSettings


class Shared:
    """This is a shared cache as the engine sees it, holding the results of steps."""

    def __init__(self, context: Context, settings: CacheSettings) -> None:
        self.context = context
        self.settings = settings
        self.cache = SharedCache(context, settings)

    def get(self, step_id: str) -> Result | None:
        """Bring a step's result from the cache into the store, if the cache has it."""
        with self.context.store.scratch() as scratch:
            download = scratch / results.ARCHIVE
            hit = self.cache.get(results.key(step_id), download, step_id=step_id)
            if hit is None:
                return None

            def adopt(destination: Path) -> Outcome:
                download.rename(destination)
                return self._outcome_of(hit)

            return results.ensure(self.context, step_id, adopt)

    def put(self, step_id: str, result: Result) -> bool:
        """Offer a step's result to the cache, and tell whether the cache has it now."""
        # Without a sandbox, a build may have read files of this machine that its key does not name.
        if result.outcome.isolation == "none":
            return False
        return self.cache.put(
            results.key(step_id),
            result.archive,
            result.outcome.sha256,
            result.outcome.warnings,
            is_new=result.compiled,
        )

    def seen(self, step_id: str, sha256: str) -> None:
        """Take note that the cache has this result."""
        self.cache.seen(results.key(step_id), sha256)

    def _outcome_of(self, hit: CacheHit) -> Outcome:
        # A manifest lists the step's own components before those of the recipes that it needs.
        own_components = takewhile(lambda part: part.origin != "recipe", hit.manifest.components)
        # How and when it was built is not known here, and its provenance must not pretend so.
        return Outcome(
            sha256=hit.sha256,
            payload=hit.manifest.payload_digest,
            components=list(own_components),
            warnings=hit.warnings,
            isolation=f"unknown: taken from the cache {self.cache.remote.url}",
            started=0,
            finished=0,
        )
