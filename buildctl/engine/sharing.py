"""Results to and from a cache that several machines share. Whatever goes wrong there costs time, never the build."""

import time
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from buildctl.audit.findings import printable
from buildctl.core import digests, files
from buildctl.core.errors import BuildctlError, redact
from buildctl.engine import results
from buildctl.engine.results import Outcome, Result
from buildctl.store.context import Context

if TYPE_CHECKING:
    from buildctl.remotes.cache import Cache

# In seconds: how long an upload is taken to be still there, and how long a cache that was slow to fail is left alone.
_TRUSTED, _AVOIDED, _SLOW = 24 * 3600, 600, 1


@dataclass(frozen=True)
class Settings:
    url: str
    read_only: bool = False
    allow_restricted: bool = False


class Shared:
    def __init__(self, context: Context, settings: Settings) -> None:
        self.context, self.settings = context, settings

    @cached_property
    def cache(self) -> "Cache":
        from buildctl.remotes.cache import Cache

        given = self.settings
        return Cache(
            given.url,
            self.context,
            read_only=given.read_only,
            allow_restricted=given.allow_restricted,
        )

    def get(self, step_id: str) -> Result | None:
        from buildctl.bundle import archive

        with self.context.store.scratch() as scratch:
            if not (
                pointer := self.cache.get(results.key(step_id), path := scratch / results.ARCHIVE)
            ):
                return None
            try:
                manifest = archive.verify(path)
                if manifest.build.id != step_id:
                    raise BuildctlError(f"it holds {manifest.build.title}, built from other inputs")
            except BuildctlError as error:
                reason = error.brief.replace(str(path), "it")
                self.context.reporter.warn(
                    f"the cache has a wrong entry, which is passed over: {reason}"
                )
                return None

            def adopt(destination: Path) -> Outcome:
                # How and when it was built is not known here, and its provenance must not pretend otherwise.
                return Outcome(
                    sha256=digests.of_file(path.rename(destination)),
                    payload=manifest.payload_digest,
                    components=list(
                        takewhile(lambda part: part.origin != "recipe", manifest.components)
                    ),
                    warnings=[
                        "\n".join(map(printable, each.split("\n"))) for each in pointer.warnings
                    ],
                    isolation=f"unknown: taken from the cache {self.cache.remote.url}",
                    started=0,
                    finished=0,
                )

            result = results.ensure(self.context, step_id, adopt)
        self.seen(step_id, result.outcome.sha256)
        return result

    def put(self, step_id: str, result: Result) -> bool:
        """Whether the cache has the result now. For one that was put there before, nothing is asked of it."""
        if self.settings.read_only:
            return False
        if not result.compiled:
            if self._is_remembered(step_id, result.outcome.sha256):
                return True
            if self._is_remembered("slow"):
                self.context.reporter.note(
                    "the cache did not answer a few minutes ago, so it is not tried again yet"
                )
                return False
        from buildctl.bundle import archive

        manifest, cache, started = (
            archive.read_manifest(result.archive),
            self.cache,
            time.monotonic(),
        )
        if cache.put(results.key(step_id), result.archive, manifest, result.outcome.warnings):
            self.seen(step_id, result.outcome.sha256)
            return True
        if time.monotonic() - started > _SLOW:
            self._remember(_AVOIDED, "slow")
        return False

    def seen(self, step_id: str, sha256: str) -> None:
        """Take note that the cache has this result."""
        self._remember(_TRUSTED, step_id, sha256)

    def _remember(self, seconds: int, *fact: str) -> None:
        files.write(self._note(fact), b"%d" % (time.time() + seconds))

    def _is_remembered(self, *fact: str) -> bool:
        try:
            return time.time() < int(self._note(fact).read_bytes())
        except (OSError, ValueError):
            return False

    def _note(self, fact: tuple[str, ...]) -> Path:
        name = digests.of_data([redact(self.settings.url), results.fingerprint(), fact])
        return self.context.store.use("shared", name[:32])
