"""Build results shared through a remote. Whatever is wrong with it costs time, never the build."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from buildctl.bundle.manifest import Manifest
from buildctl.core import digests, errors
from buildctl.core.errors import BuildctlError
from buildctl.remotes import address, index
from buildctl.remotes.index import Damaged, Pointer
from buildctl.remotes.remote import Patience
from buildctl.store.context import Context

PATIENCE = Patience(attempts=2, connect=3, silence=5, upload_silence=60)
_MOST_WARNINGS = 20


class Cache:
    """Any thread may call it. Only a URL that can never work is an error."""

    def __init__(
        self, url: str, context: Context, *, read_only: bool = False, allow_restricted: bool = False
    ) -> None:
        where = address.parse(url)
        self.remote = address.connect(where, PATIENCE)
        self.reporter = context.reporter
        self.allow_restricted = allow_restricted
        self.reads = not (context.offline and where.scheme)
        self.writes = self.reads and not read_only
        self.warned: set[str] = set()
        self.lock = threading.Lock()

    def get(self, key: str, path: Path) -> Pointer | None:
        """Download the bundle that is kept under the key, if the cache has it and it is sound."""
        with self._forgiving(reading=True):
            if self.reads and (pointer := self.remote.recall(key)):
                with self.reporter.task(
                    f"download {key[:12]} from the cache", in_bytes=True
                ) as task:
                    self.remote.download(pointer.blob, path, task)
                return pointer
        return None

    def put(self, key: str, bundle: Path, manifest: Manifest, warnings: Sequence[str] = ()) -> bool:
        """Say whether the cache now holds the bundle."""
        if not self.writes:
            return False
        title = manifest.build.title
        if manifest.restricted and not self.allow_restricted:
            self.reporter.note(
                f"{title} holds a vendor's restricted files, so it is kept out of the cache"
            )
            return False
        with (
            self._forgiving(reading=False),
            self.reporter.task(f"upload {title} to the cache", in_bytes=True) as task,
        ):
            pointer = Pointer(
                index.FORMAT,
                digests.of_file(bundle),
                bundle.stat().st_size,
                list(warnings[:_MOST_WARNINGS]),
            )
            self.remote.upload(pointer.blob, bundle, task)
            self.remote.remember(key, pointer)
            return True
        return False

    @contextmanager
    def _forgiving(self, *, reading: bool) -> Iterator[None]:
        try:
            yield
        except Damaged as error:
            self._warn_once(
                "damaged", f"the cache has a damaged entry, which is passed over: {error.brief}"
            )
        except (BuildctlError, OSError) as error:
            # Keys that may only read are common, so a failed write does not end the reading.
            self.writes = False
            if reading:
                self.reads = False
            outcome = (
                "going on without the cache" if reading else "nothing more is put in the cache"
            )
            self._warn_once("failed", f"{outcome}: {errors.explained(error)}")

    def _warn_once(self, kind: str, message: str) -> None:
        with self.lock:
            if kind not in self.warned:
                self.warned.add(kind)
                self.reporter.warn(message)
