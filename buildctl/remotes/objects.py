"""The layout that a folder and a bucket share.

index/NAME/TITLE.json               a bundle is published once this exists
bundles/SHA256/TITLE.tar.zst
bundles/SHA256/DIGEST.KIND.json     its provenance, SBOM and signatures
cache/keys/KEY.json, cache/results/SHA256.tar.zst
"""

import re
from abc import abstractmethod

from buildctl.core import digests, documents
from buildctl.core.events import Task
from buildctl.remotes import index
from buildctl.remotes.index import Blob, Damaged, Entry, Kind, Pointer
from buildctl.remotes.remote import Consumer, Content, Remote, T, blob_of, gather, read_all


class Objects(Remote):
    @abstractmethod
    def get(self, path: str, consume: Consumer[T]) -> T | None: ...

    @abstractmethod
    def put(self, path: str, content: Content, task: Task) -> None: ...

    @abstractmethod
    def create(self, path: str, content: bytes) -> bool:
        """Write in one step if nothing is there, and say whether it was so."""

    @abstractmethod
    def sizes(self, folder: str) -> dict[str, int]:
        """Everything below a folder, by path."""

    def receive(self, blob: Blob, consume: Consumer[T]) -> T | None:
        return self.get(blob.path, consume)

    def send(self, blob: Blob, content: Content, task: Task) -> None:
        self.put(blob.path, content, task)

    def entries(self, name: str = "", version: str = "") -> list[Entry]:
        start = f"index/{name}/{name}-{version}" if name else "index/"
        paths = self.sizes(start.rpartition("/")[0])
        wanted = [
            path
            for path in paths
            if path.startswith(start) and re.fullmatch(r"index/[^/]+/\w[^/]*\.json", path)
        ]
        return list(read_all(self._entry, wanted).values())

    def find(self, entry: Entry) -> Entry | None:
        return self._entry(_record_path(entry))

    def record(self, entry: Entry) -> None:
        path, content = _record_path(entry), documents.pretty(entry)
        if self._read(path) is None and self.create(path, content):
            # The title is ours now. Not every server checks what it receives, and a damaged record would block it.
            self.upload(blob_of(content, path), content, Task())

    def attached(self, entry: Entry, kind: Kind) -> list[Blob]:
        folder = f"bundles/{entry.sha256}"
        return [
            Blob(path, match[1], size)
            for path, size in sorted(self.sizes(folder).items())
            if (match := re.fullmatch(rf"{folder}/([0-9a-f]{{64}})\.{kind}\.json", path))
        ]

    def attach(self, entry: Entry, kind: Kind, content: bytes) -> None:
        path = f"bundles/{entry.sha256}/{digests.of_bytes(content)}.{kind}.json"
        self.upload(blob_of(content, path), content, Task())

    def recall(self, key: str) -> Pointer | None:
        path = f"cache/keys/{key}.json"
        if (content := self._read(path)) is None:
            return None
        return documents.decode(
            content, Pointer, newest=index.FORMAT, name=f"{self.url}/{path}", error=Damaged
        )

    def remember(self, key: str, pointer: Pointer) -> None:
        self.put(f"cache/keys/{key}.json", documents.pretty(pointer), Task())

    def location(self, entry: Entry) -> str:
        return f"{self.url}/{entry.blob.path}"

    def _entry(self, path: str) -> Entry | None:
        if (content := self._read(path)) is None:
            return None
        entry = index.decode(content, f"{self.url}/{path}")
        if _record_path(entry) != path:
            raise Damaged(
                f"the index record {self.url}/{path} is damaged: it describes {entry.title}",
                remedy="remove it, and publish that bundle again",
            )
        return entry

    def _read(self, path: str) -> bytes | None:
        return self.get(path, lambda chunks: gather(chunks, index.MAX_RECORD, f"{self.url}/{path}"))


def _record_path(entry: Entry) -> str:
    return f"index/{entry.name}/{entry.title}.json"
