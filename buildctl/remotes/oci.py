"""A remote in an OCI repository.

Each bundle is an artifact tagged with its title, and its attestations refer to it. `NAME-VERSION` is an index of that
version's platforms. A registry cannot compare and swap, so whatever publishers may race for is written, and read again
once any write that was under way has had time to land.
"""

import threading
import time
from functools import partial

from buildctl.core import documents
from buildctl.core.errors import BuildctlError
from buildctl.core.events import Task
from buildctl.remotes import artifacts, index
from buildctl.remotes.address import Address
from buildctl.remotes.artifacts import Descriptor, Document
from buildctl.remotes.index import Blob, Damaged, Entry, Kind, Pointer
from buildctl.remotes.registry import INDEX, MANIFEST, Registry
from buildctl.remotes.remote import Consumer, Content, Patience, Remote, T, blob_of, read_all

_SETTLE = 1.0
_ROUNDS = 20


class Repository(Remote):
    def __init__(self, address: Address, patience: Patience) -> None:
        super().__init__(address.url)
        self.name = f"{address.host}/{address.path}"
        self.registry = Registry(address, patience)
        self.releases: set[tuple[str, str]] = set()
        self.referrers: dict[str, list[Descriptor]] = {}
        """What this publisher has attached, by the tag that lists it on a registry with no referrers API."""
        self.settled_at = 0.0
        self.has_config = False
        self.lock = threading.Lock()

    def receive(self, blob: Blob, consume: Consumer[T]) -> T | None:
        return self.registry.receive(blob, consume)

    def send(self, blob: Blob, content: Content, task: Task) -> None:
        self.registry.send(blob, content, task)

    def entries(self, name: str = "", version: str = "") -> list[Entry]:
        return [entry for entry, _ in self._bundles(f"{name}-{version}" if name else "")]

    def find(self, entry: Entry) -> Entry | None:
        tag = artifacts.tag(entry.title)
        if (content := self.registry.manifest(tag)) is None:
            return None
        if found := self._entry(tag, content):
            return found
        raise self._taken(tag)

    def record(self, entry: Entry) -> None:
        self._upload_config()
        self._release_index(artifacts.tag(f"{entry.name}-{entry.release}"))
        self.releases.add((entry.name, entry.release))
        started = time.monotonic()
        if self.find(entry) is None:
            self.registry.put_manifest(artifacts.tag(entry.title), _manifest_of(entry), MANIFEST)
        self._unsettle(started)

    def attached(self, entry: Entry, kind: Kind) -> list[Blob]:
        digest = self._subject(entry).digest
        pages = list(self.registry.pages(f"referrers/{digest}"))
        pages = pages or [self.registry.manifest(digest.replace(":", "-")) or b""]
        listed = [item for page in pages for item in self._document(page).manifests or []]
        wanted = sorted(
            item.digest for item in listed if item.artifact_type == artifacts.ATTESTATIONS[kind]
        )
        return [
            Blob(kind, layer.digest.removeprefix("sha256:"), layer.size)
            for content in read_all(self.registry.manifest, wanted).values()
            for layer in self._document(content).layers or []
        ]

    def attach(self, entry: Entry, kind: Kind, content: bytes) -> None:
        blob, subject = blob_of(content, f"{entry.title}.{kind}.json"), self._subject(entry)
        self._upload_config()
        self.upload(blob, content, Task())
        manifest = artifacts.manifest(artifacts.ATTESTATIONS[kind], blob, subject=subject)
        referrer = artifacts.describe(manifest, artifact_type=artifacts.ATTESTATIONS[kind])
        if "OCI-Subject" not in self.registry.put_manifest(referrer.digest, manifest, MANIFEST):
            tag = subject.digest.replace(":", "-")
            self.referrers.setdefault(tag, []).append(referrer)
            self._list_referrers(tag)

    def settle(self) -> None:
        # Whoever writes looks again afterwards, so the last to write leaves nothing out.
        for _ in range(_ROUNDS):
            time.sleep(max(0, self.settled_at - time.monotonic()))
            updates = [partial(self._list_referrers, tag) for tag in self.referrers]
            updates += [
                partial(self._list_platforms, *release) for release in sorted(self.releases)
            ]
            if not [update for update in updates if update()]:
                return
        raise BuildctlError(
            f"the indexes in {self.url} keep changing", remedy="publish the same bundles again"
        )

    def recall(self, key: str) -> Pointer | None:
        if (content := self.registry.manifest(f"_cache-{key}")) is None:
            return None
        record = (self._document(content).annotations or {}).get(artifacts.RECORD, "").encode()
        return documents.decode(
            record, Pointer, newest=index.FORMAT, name=f"{self.url}:_cache-{key}", error=Damaged
        )

    def remember(self, key: str, pointer: Pointer) -> None:
        self._upload_config()
        manifest = artifacts.manifest(artifacts.CACHED, pointer.blob, record=pointer)
        self.registry.put_manifest(f"_cache-{key}", manifest, MANIFEST)

    def location(self, entry: Entry) -> str:
        return f"{self.name}:{artifacts.tag(entry.title)}"

    def _list_referrers(self, tag: str) -> bool:
        started = time.monotonic()
        listed = self._document(self.registry.manifest(tag)).manifests or []
        missing = [
            item
            for item in self.referrers[tag]
            if item.digest not in {known.digest for known in listed}
        ]
        if missing:
            self.registry.put_manifest(tag, artifacts.index([*listed, *missing]), INDEX)
            self._unsettle(started)
        return bool(missing)

    def _list_platforms(self, name: str, release: str) -> bool:
        tag = artifacts.tag(f"{name}-{release}")
        bundles = [pair for pair in self._bundles(f"{name}-{release}-") if pair[0].name == name]
        wanted = artifacts.platform_index(pair for pair in bundles if pair[0].release == release)
        if self._release_index(tag) == wanted:
            return False
        self.registry.put_manifest(tag, wanted, INDEX)
        return True

    def _release_index(self, tag: str) -> bytes | None:
        content = self.registry.manifest(tag)
        if content and not (
            (found := self._document(content)).artifact_type == artifacts.BUNDLE and found.manifests
        ):
            raise self._taken(tag)
        return content

    def _bundles(self, start: str) -> list[tuple[Entry, Descriptor]]:
        tags = [tag for tag in self.registry.tags() if tag.startswith(artifacts.tag_start(start))]
        manifests = read_all(self.registry.manifest, [tag for tag in tags if not _is_internal(tag)])
        found = (
            (self._entry(tag, content), artifacts.describe(content))
            for tag, content in manifests.items()
        )
        return [(entry, descriptor) for entry, descriptor in found if entry]

    def _entry(self, tag: str, manifest: bytes) -> Entry | None:
        """None for anything but a bundle under its own title: people add tags such as `latest`."""
        record = (self._document(manifest).annotations or {}).get(artifacts.RECORD)
        entry = index.decode(record, f"{self.url}:{tag}") if record else None
        return entry if entry and artifacts.tag(entry.title) == tag else None

    def _subject(self, entry: Entry) -> Descriptor:
        tag = artifacts.tag(entry.title)
        content = self.registry.manifest(tag)
        if content and (found := self._entry(tag, content)) and found.sha256 == entry.sha256:
            return artifacts.describe(content)
        return artifacts.describe(_manifest_of(entry))

    def _document(self, content: bytes | None) -> Document:
        return self.registry.decode(content, Document, "a manifest") if content else Document()

    def _upload_config(self) -> None:
        with self.lock:
            if not self.has_config:
                self.upload(blob_of(artifacts.EMPTY, "the empty config"), artifacts.EMPTY, Task())
                self.has_config = True

    def _unsettle(self, started: float) -> None:
        """A rival's read and write are given three times as long as ours took."""
        now = time.monotonic()
        self.settled_at = max(self.settled_at, now + min(30, max(_SETTLE, 3 * (now - started))))

    def _taken(self, tag: str) -> BuildctlError:
        return BuildctlError(
            f"{self.name}:{tag} holds something that is not buildctl's",
            remedy="publish to another repository",
        )


def _manifest_of(entry: Entry) -> bytes:
    return artifacts.manifest(artifacts.BUNDLE, entry.blob, record=entry)


def _is_internal(tag: str) -> bool:
    return tag.startswith("_") or (tag.startswith("sha256-") and len(tag) == 71)
