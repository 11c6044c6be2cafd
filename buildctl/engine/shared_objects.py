"""This module shares compiled objects, so that a new machine compiles only what has changed.

For each project and configuration the shared cache has the objects of the latest build, in at most
two packs: a base, and what has been compiled since. Each object is checked against all its inputs
when it is used, so any pack may be combined with any other, and the last writer simply wins.
"""

import os
import time
from contextlib import closing
from functools import cached_property
from pathlib import Path

from buildctl.builders.object_cache.storage import (
    ObjectStorage,
    Result,
    format_results,
    parse_results,
)
from buildctl.core import digests, errors, files, process
from buildctl.engine import dependencies, keys, packs, results
from buildctl.engine.job import Job
from buildctl.remotes.cache import SharedCache
from buildctl.remotes.index import Blob, DamagedRemoteError
from buildctl.store.context import Context

_DAY = 86400
# A new base is made once this share of a build's objects is not in the old one, or the reverse.
_MOST_DRIFT = 0.25


class SharedObjects:
    """These are one job's objects in a shared cache."""

    def __init__(self, context: Context, cache: SharedCache, job: Job, project: str) -> None:
        self._context = context
        self._cache = cache
        self._job = job
        self._project = project
        self._base: Blob | None = None
        self._in_base: set[Result] = set()

    def fetch(self) -> None:
        """Bring the project's objects into the store, before its build."""
        with self._cache.forgiving(reading=True):
            self._fetch()

    def offer(self) -> None:
        """Upload what the build has used, as far as the cache's base lacks it."""
        with self._cache.forgiving(reading=False), closing(self._storage()) as storage:
            self._offer(storage)

    @cached_property
    def _keys(self) -> list[str]:
        """Return the keys under which the objects stand, which no other project's build can have.

        Any build can write what it likes among its own objects. So, as within one store, they go
        only to the same project, or to one with the very same recipe, build files and scripts.
        """
        step = self._job.step
        compiler = [step.platform, step.conda, step.sdks, step.compiler_folders]
        of_project = [self._project, step.variant, compiler, results.fingerprint()]
        names = [of_project, keys.checkout_key(self._job)]
        return [digests.of_data(["objects", name]) for name in names]

    def _fetch(self) -> None:
        for key in self._keys:
            found = self._cache.find_packs(key)
            if found:
                with closing(self._storage()) as storage:
                    self._in_base = set(self._take_in(found[0], storage))
                    self._base = found[0]
                    for pack in found[1:]:
                        self._take_in(pack, storage)
                return

    def _take_in(self, pack: Blob, storage: ObjectStorage) -> list[Result]:
        """Bring a pack's results into the store, unless they are there, and return them."""
        note = self._note(pack)
        known = parse_results(note.read_bytes()) if note.is_file() else []
        if known and all(storage.has_blob(result[1]) for result in known):
            return known
        with self._context.store.scratch() as scratch:
            if (pack.size or 0) > packs.MAX_BYTES:
                raise DamagedRemoteError(f"{pack.name} is too large")
            self._cache.download_pack(pack, scratch / "pack", self._job.step.title)
            try:
                taken = packs.read(scratch / "pack", storage)
            except ValueError as error:
                raise DamagedRemoteError(f"{pack.name} is no pack of objects: {error}") from error
        files.write(note, format_results(taken))
        return taken

    def _offer(self, storage: ObjectStorage) -> None:
        used = storage.used(self._job.work_name)
        if not used:
            return
        new = [each for each in used if each not in self._in_base]
        unused = self._in_base.difference(used)
        base = self._base
        if max(len(new), len(unused)) > _MOST_DRIFT * len(used):
            base, new = None, used
        with self._context.store.scratch() as scratch:
            path = scratch / "pack" if new else None
            if path:
                packs.write(storage, new, path, headers=self._may_share_headers())
            pack = self._cache.put_packs(self._keys, base, path, self._job.step.title)
        if new:
            files.write(self._note(pack), format_results(new))

    def _may_share_headers(self) -> bool:
        """A precompiled header holds all that its headers say, which a bundle does not."""
        step = self._job.step
        local_sources = map(step.local_source, step.recipe.sources)
        if any(local and not local.carried for local in local_sources):
            return False
        return self._cache.settings.allow_restricted or not _has_restricted_inputs(self._job)

    def _storage(self) -> ObjectStorage:
        return ObjectStorage(str(self._context.store.use("objects", self._job.project_name)))

    def _note(self, pack: Blob) -> Path:
        """Return the file that lists a pack's results, once the store has them.

        It holds for a day, so that a pack which the cache has lost since is noticed and replaced.
        """
        name = digests.of_data([self._job.project_name, pack.sha256, int(time.time()) // _DAY])
        return self._context.store.use("shared", name[:32])


def project_of(job: Job) -> str:
    """Name a project alike on every machine, by where its recipe and local sources come from."""
    return digests.of_data([job.step.recipe.name, [_origin(place) for place in job.places]])


def _origin(place: Path) -> str:
    """Return a place as a path within its repository's `origin`, or else as it is."""
    if place.is_relative_to(files.BUILT_IN / "recipes"):
        return f"built in: {place.relative_to(files.BUILT_IN)}"
    for folder in (place, *place.parents):
        if (folder / ".git").exists():
            command = ["git", "-c", "safe.directory=*", "-C", str(folder), "config", "--local"]
            own = {name: os.environ[name] for name in os.environ if not name.startswith("GIT_")}
            said = process.run([*command, "remote.origin.url"], env=own, check=False).stdout
            if said.strip():
                # A CI job's address often holds a token that is its alone.
                return f"{errors.redact(said.strip())}: {place.relative_to(folder)}"
            break
    return str(place)


def _has_restricted_inputs(job: Job) -> bool:
    in_sources = any(source.restricted for source in job.step.recipe.sources.values())
    return bool(job.step.sdks or in_sources or dependencies.restricted_digests(job))
