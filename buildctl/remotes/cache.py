"""Shares build results through a remote. A fault of the cache costs time, but never the build.

A build with nothing to do imports this module, so the rest is imported only on first use.
"""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from buildctl.bundle.manifest import Manifest
from buildctl.core import digests, errors, files
from buildctl.core.errors import BuildctlError
from buildctl.store.context import Context

if TYPE_CHECKING:
    from buildctl.remotes.index import Blob
    from buildctl.remotes.remote import Remote

READ_TIMEOUT = 5.0
_MAX_WARNINGS = 20
# A result that the cache was seen to have is taken to be still there for this long.
_TRUST_SECONDS = 24 * 3600
# A cache that takes longer than the first time to fail is left alone for the second.
_SLOW_SECONDS = 1
_AVOID_SECONDS = 600


@dataclass(frozen=True)
class CacheSettings:
    """Cache settings say where a shared cache is, and what may be put in it."""

    url: str
    read_only: bool = False
    allow_restricted: bool = False


@dataclass(frozen=True)
class CacheHit:
    """A cache hit describes a bundle that was downloaded from the cache and checked."""

    manifest: Manifest
    sha256: str
    warnings: list[str]


class SharedCache:
    """A shared cache keeps bundles and packs of objects by key, and any thread may call it.

    Only a URL that can never work is an error. Any other fault is a warning and a miss.
    """

    def __init__(self, context: Context, settings: CacheSettings) -> None:
        self.context = context
        self.settings = settings
        self._may_read = True
        self._may_write = not settings.read_only
        self._warned_of: set[str] = set()
        self._lock = threading.Lock()

    @cached_property
    def remote(self) -> "Remote":
        """Return the remote, with short time-outs, since a build can do without it."""
        from buildctl.remotes.connect import connect
        from buildctl.remotes.transfer import RetryPolicy

        policy = RetryPolicy(
            attempts=2, connect_timeout=3, read_timeout=READ_TIMEOUT, upload_timeout=60
        )
        return connect(self.settings.url, for_writing=not self.settings.read_only, policy=policy)

    def get(
        self, key: str, path: Path, *, step_id: str = "", debug: Path | None = None
    ) -> CacheHit | None:
        """Download the bundle that is kept under the key, if the cache has a sound one.

        With `step_id`, a bundle that another step made is a miss too. With `debug`, a bundle
        that has a debug file is a hit only together with it, which is written to that path.
        """
        if not (self._is_in_reach() and self._may_read):
            return None
        with self.forgiving(reading=True):
            return self._download(key, path, step_id, debug)
        return None

    def put(
        self,
        key: str,
        bundle: Path,
        sha256: str,
        warnings: Sequence[str] = (),
        *,
        debug: Path | None = None,
        is_new: bool = True,
    ) -> bool:
        """Keep a bundle and any debug file under the key, and tell whether the cache has it now.

        For a bundle that is not new, a cache that had it lately or was slow lately is not asked.
        """
        if self.settings.read_only:
            return False
        if not is_new and self._is_noted(key, sha256):
            return True
        if not is_new and self._is_noted("slow"):
            self.context.reporter.note(
                "the cache did not answer a few minutes ago, so it is not tried again yet"
            )
            return False
        if not (self._is_in_reach() and self._may_write and self._may_share(bundle)):
            return False

        started = time.monotonic()
        with self.forgiving(reading=False):
            self._upload(key, bundle, sha256, warnings, debug)
            self.seen(key, sha256)
            return True
        if time.monotonic() - started > _SLOW_SECONDS:
            self._note(_AVOID_SECONDS, "slow")
        return False

    def find_packs(self, key: str) -> "list[Blob]":
        """Return the packs of objects under the key, the base first. Call this `forgiving`."""
        if not (self._is_in_reach() and self._may_read):
            return []
        record = self.remote.find_cached(key)
        return record.blobs if record and record.is_pack else []

    def download_pack(self, pack: "Blob", path: Path, title: str) -> None:
        """Write a pack to the path. Call this `forgiving`."""
        with self.context.reporter.task(f"download the objects of {title}", in_bytes=True) as task:
            self.remote.download(pack, path, task)

    def put_packs(
        self, keys: Sequence[str], base: "Blob | None", path: Path | None, title: str
    ) -> "Blob":
        """Have each key name a base that the cache has, a new pack, or both. Call this `forgiving`.

        Return the last of them.
        """
        from buildctl.remotes.index import FORMAT, CacheRecord, pack_blob

        contents = {pack_blob(digests.of_file(path), path.stat().st_size): path} if path else {}
        last = next(iter(contents), base)
        assert last
        record = CacheRecord(FORMAT, last.sha256, last.size or 0, is_pack=True)
        if base and base != last:
            record = replace(record, base=base.sha256, base_size=base.size or 0)
        with self.context.reporter.task(f"upload the objects of {title}", in_bytes=True) as task:
            for key in keys:
                self.remote.add_cached(key, record, contents, task)
                contents = {}
        return last

    def seen(self, key: str, sha256: str) -> None:
        """Note in the store that the cache has this bundle, so that later calls need not ask."""
        self._note(_TRUST_SECONDS, key, sha256)

    @contextmanager
    def forgiving(self, *, reading: bool) -> Iterator[None]:
        """Turn an error in the block into a warning, and stop asking a cache that fails."""
        from buildctl.remotes.index import DamagedRemoteError

        try:
            yield
        except DamagedRemoteError as error:
            message = f"the cache has a damaged entry, which is passed over: {error.brief}"
            self._warn_once("damage", message)
        except (BuildctlError, OSError) as error:
            # Keys that may only read are common, so a failed write does not end the reading.
            self._may_write = False
            outcome = "nothing more is put in the cache"
            if reading:
                self._may_read = False
                outcome = "going on without the cache"
            self._warn_once("failure", f"{outcome}: {errors.explained(error)}")

    def _download(self, key: str, path: Path, step_id: str, debug: Path | None) -> CacheHit | None:
        from buildctl.audit.findings import printable

        record = self.remote.find_cached(key)
        if record is None:
            return None
        title = f"download {key[:12]} from the cache"
        with self.context.reporter.task(title, in_bytes=True) as task:
            self.remote.download(record.blob, path, task)
            manifest = self._check(path, step_id)
            if manifest is None:
                return None
            if debug and manifest.debug:
                if record.debug_blob is None or record.debug != manifest.debug:
                    return None
                self.remote.download(record.debug_blob, debug, task)
        self.seen(key, record.sha256)
        warnings = ["\n".join(map(printable, text.split("\n"))) for text in record.warnings]
        return CacheHit(manifest, record.sha256, warnings)

    def _check(self, bundle: Path, step_id: str) -> Manifest | None:
        """Return the manifest of a downloaded bundle, or remove a wrong one with a warning."""
        from buildctl.bundle import archive

        try:
            manifest = archive.verify(bundle)
            if step_id in ("", manifest.build.id):
                return manifest
            reason = f"it holds {manifest.build.title}, built from other inputs"
        except BuildctlError as error:
            reason = error.brief.replace(str(bundle), "it")
        self.context.reporter.warn(f"the cache has a wrong entry, which is passed over: {reason}")
        bundle.unlink()
        return None

    def _upload(
        self, key: str, bundle: Path, sha256: str, warnings: Sequence[str], debug: Path | None
    ) -> None:
        from buildctl.bundle import archive
        from buildctl.remotes.index import FORMAT, CacheRecord

        record = CacheRecord(FORMAT, sha256, bundle.stat().st_size, list(warnings[:_MAX_WARNINGS]))
        paths = [bundle]
        manifest = archive.read_manifest(bundle)
        if manifest.debug and debug and debug.is_file():
            record = replace(record, debug=manifest.debug, debug_size=debug.stat().st_size)
            paths.append(debug)
        contents = dict(zip(record.blobs, paths, strict=True))
        title = f"upload {manifest.build.title} to the cache"
        with self.context.reporter.task(title, in_bytes=True) as task:
            self.remote.add_cached(key, record, contents, task)

    def _is_in_reach(self) -> bool:
        """Tell whether the cache may be asked. This raises for a URL that can never work."""
        is_server = "://" in self.remote.url
        return not (is_server and self.context.offline)

    def _may_share(self, bundle: Path) -> bool:
        from buildctl.bundle import archive

        manifest = archive.read_manifest(bundle)
        if self.settings.allow_restricted or not manifest.restricted:
            return True
        self.context.reporter.note(
            f"{manifest.build.title} holds a vendor's restricted files, "
            "so it is kept out of the cache"
        )
        return False

    def _warn_once(self, topic: str, message: str) -> None:
        with self._lock:
            if topic not in self._warned_of:
                self._warned_of.add(topic)
                self.context.reporter.warn(message)

    def _note(self, seconds: int, *fact: str) -> None:
        """Keep a fact about the cache in the store, to be believed for so many seconds."""
        expiry = int(time.time()) + seconds
        files.write(self._note_path(fact), str(expiry).encode())

    def _is_noted(self, *fact: str) -> bool:
        try:
            expiry = int(self._note_path(fact).read_bytes())
        except (OSError, ValueError):
            return False
        return time.time() < expiry

    def _note_path(self, fact: tuple[str, ...]) -> Path:
        name = digests.of_data([errors.redact(self.settings.url), fact])
        return self.context.store.use("shared", name[:32])
