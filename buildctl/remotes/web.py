"""Reads a remote from a plain web server that serves a published folder or bucket."""

from collections.abc import Iterable
from functools import cached_property
from typing import NoReturn
from urllib.parse import quote, unquote

import requests

from buildctl.core import http
from buildctl.core.errors import MissingError, UsageError
from buildctl.core.events import Task
from buildctl.remotes import index, transfer
from buildctl.remotes.address import Address
from buildctl.remotes.index import CacheEntry, IndexRecord
from buildctl.remotes.object_store import (
    LISTING,
    MAX_LISTING_BYTES,
    FileListing,
    ObjectStore,
    StoredObject,
)
from buildctl.remotes.transfer import CHUNK_BYTES, Consumer, Content, RetryPolicy, T

# A file must arrive as it is stored, and a proxy's old listing would hide releases and withdrawals.
_HEADERS = {"Accept-Encoding": "identity", "Cache-Control": "no-cache"}


class WebRemote(ObjectStore):
    """A web remote is an object store that can only be read.

    It learns which files there are from the listing that `publish` writes. A folder may have been
    published to without one, so it reads the server's own pages of folders too.
    """

    def __init__(self, address: Address, policy: RetryPolicy) -> None:
        super().__init__(address.url)
        self.policy = policy
        self.session = http.HttpSession()
        self.session.auth = http.basic_auth(address.login)
        self.session.headers.update(_HEADERS)

    def get(self, path: str, consume: Consumer[T]) -> T | None:
        """Stream a file to the consumer, if the server has it."""

        def attempt() -> T | None:
            with self._request(path) as response:
                if response.status_code == 404:
                    return None
                response.raise_for_status()
                return consume(response.iter_content(CHUNK_BYTES))

        return http.retrying(attempt, what=f"read {self.url}/{path}", attempts=self.policy.attempts)

    def list_records(self, name: str, version: str) -> list[IndexRecord]:
        """List what is published, which takes either a listing or pages of folders."""
        if self._listed_paths is None and not self._children("index"):
            raise MissingError(
                f"{self.url} has no {LISTING}, and no page that lists index/",
                remedy="check that the address is that of the published folder; "
                "publishing any of its bundles again writes that file",
            )
        return super().list_records(name, version)

    def list_objects(self, folder: str) -> list[StoredObject]:
        """List the files in a folder and in its subfolders, which is as deep as a remote goes."""
        paths = {path for path in self._listed_paths or [] if path.startswith(f"{folder}/")}
        for child in self._children(folder):
            if child.endswith("/"):
                paths.update(self._children(child.removesuffix("/")))
            else:
                paths.add(child)
        return [StoredObject(path) for path in paths]

    def list_cached(self) -> list[CacheEntry]:
        """Refuse, since a cache is listed only to be trimmed."""
        self._refuse_writing()

    def put(self, path: str, content: Content, task: Task) -> None:
        """Refuse to write."""
        self._refuse_writing()

    def create(self, path: str, content: bytes) -> bool:
        """Refuse to write."""
        self._refuse_writing()

    def delete(self, path: str) -> None:
        """Refuse to delete."""
        self._refuse_writing()

    @cached_property
    def _listed_paths(self) -> list[str] | None:
        content = self._read(LISTING, MAX_LISTING_BYTES)
        if content is None:
            return None
        return index.decode(content, FileListing, f"{self.url}/{LISTING}").paths

    def _children(self, folder: str) -> list[str]:
        """Return the paths on the server's page of a folder. Those of subfolders end in a slash."""

        def attempt() -> Iterable[str]:
            with self._request(f"{folder}/") as page:
                # Servers have many ways to say that they list no folders.
                if page.status_code in (400, 403, 404, 405):
                    return []
                page.raise_for_status()
                chunks = page.iter_content(CHUNK_BYTES)
                content = transfer.join_chunks(chunks, limit=MAX_LISTING_BYTES, place=page.url)
            links = map(unquote, http.links_in(content, page.url))
            base = unquote(page.url)
            return [link.removeprefix(base) for link in links if link.startswith(base)]

        what = f"list {self.url}/{folder}"
        names = http.retrying(attempt, what=what, attempts=self.policy.attempts)
        return [f"{folder}/{name}" for name in names if name[:1].isalnum()]

    def _request(self, path: str) -> requests.Response:
        url = f"{self.url}/{quote(path)}"
        return self.session.get(url, stream=True, timeout=self.policy.for_reading)

    def _refuse_writing(self) -> NoReturn:
        raise UsageError(
            f"{self.url} is a web server, which can only be read",
            remedy="to change it, give the folder or bucket that it serves",
        )
