"""Speaks the OCI distribution protocol to one repository: its blobs, manifests and tags."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any
from urllib.parse import urljoin

import msgspec
import requests

from buildctl.core import digests, http
from buildctl.core.errors import MissingError, UsageError
from buildctl.core.events import Task
from buildctl.remotes import transfer
from buildctl.remotes.address import Address
from buildctl.remotes.index import MAX_RECORD_BYTES, Blob, DamagedRemoteError
from buildctl.remotes.oci.artifacts import INDEX_TYPE, MANIFEST_TYPE
from buildctl.remotes.oci.auth import RegistryAuth
from buildctl.remotes.transfer import CHUNK_BYTES, Consumer, Content, RetryPolicy, T

# Without Docker's own types, the registry would say that the tag of a container image is free.
_ACCEPTED_TYPES = (
    MANIFEST_TYPE,
    INDEX_TYPE,
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
)
_REPOSITORY_NAME = re.compile(r"[a-z0-9]+(?:(?:[./]|__?|-+)[a-z0-9]+)*")
_TAG = re.compile(r"\w[\w.-]*", re.ASCII)
# These mean that bytes changed on the way, or that another publisher is storing the same blob.
_TRANSIENT_CODES = re.compile(r"DIGEST_INVALID|MANIFEST_INVALID|BLOB_UNKNOWN")
_MAX_PAGES = 10_000
_MAX_PAGE_BYTES = 64 << 20


class _TagList(msgspec.Struct):
    """This is one page of a repository's tags."""

    tags: list[str] | None = None


class RegistryClient:
    """A registry client sends the requests for one repository, signing in and retrying."""

    def __init__(self, address: Address, policy: RetryPolicy, *, for_writing: bool) -> None:
        if not _REPOSITORY_NAME.fullmatch(address.path):
            raise UsageError(
                f"{address.url} does not name a repository",
                remedy="write it like oci://registry.example.com/team/bundles: "
                "in lower case, and with no tag",
            )
        origin = _origin_of(address)
        self.url = address.url
        self.base = f"{origin}/v2/{address.path}/"
        self.policy = policy
        self.auth = RegistryAuth(address, origin, policy, for_writing=for_writing)
        self.session = http.HttpSession()
        self.session.auth = self.auth

    def get_blob(self, blob: Blob, consume: Consumer[T]) -> T | None:
        """Stream a blob to the consumer. Return None if the blob is not there."""

        def attempt() -> T | None:
            with self._request("GET", f"blobs/sha256:{blob.sha256}") as response:
                if response.status_code == 404:
                    return None
                return consume(response.iter_content(CHUNK_BYTES))

        return self._retrying(attempt, "read from")

    def put_blob(self, blob: Blob, content: Content, task: Task) -> None:
        """Upload a blob in one request."""

        def attempt() -> None:
            with self._request("POST", "blobs/uploads/") as started:
                upload_url = urljoin(started.url, started.headers.get("Location", ""))
            self._request(
                "PUT",
                upload_url,
                params={"digest": f"sha256:{blob.sha256}"},
                data=transfer.UploadStream([content], task),
                headers={"Content-Type": "application/octet-stream"},
                timeout=self.policy.for_uploading,
            ).close()

        self._retrying(attempt, "write to")

    def get_manifest(self, reference: str) -> bytes | None:
        """Return the manifest or index that has this tag or digest, if there is one."""

        def attempt() -> bytes | None:
            headers = {"Accept": ", ".join(_ACCEPTED_TYPES)}
            with self._request("GET", f"manifests/{reference}", headers=headers) as response:
                if response.status_code == 404:
                    return None
                content = transfer.join_chunks(
                    response.iter_content(CHUNK_BYTES),
                    limit=MAX_RECORD_BYTES,
                    place=f"{self.url}:{reference}",
                )
                _check_digest(response, content)
                return content

        return self._retrying(attempt, "read from")

    def put_manifest(
        self, reference: str, content: bytes, media_type: str = MANIFEST_TYPE
    ) -> Mapping[str, str]:
        """Store a manifest or index under a tag or its digest, and return the answer's headers."""

        def attempt() -> Mapping[str, str]:
            path = f"manifests/{reference}"
            headers = {"Content-Type": media_type}
            with self._request("PUT", path, data=content, headers=headers) as response:
                _check_digest(response, content)
                return response.headers

        return self._retrying(attempt, "write to")

    def delete_manifest(self, digest: str) -> None:
        """Remove a manifest with all its tags, if it is there."""
        self._retrying(
            lambda: self._request("DELETE", f"manifests/{digest}").close(), "delete from"
        )

    def tags(self) -> list[str]:
        """Return the repository's tags."""
        tags: list[str] = []
        for page in self.pages("tags/list"):
            tags += self.decode(page, _TagList, "the list of tags").tags or []
        return list(filter(_TAG.fullmatch, tags))

    def pages(self, path: str) -> Iterator[bytes]:
        """Yield the pages of a list, or nothing if the registry has no such list."""
        for _ in range(_MAX_PAGES):
            page, path = self._retrying(partial(self._get_page, path), "list")
            if page is not None:
                yield page
            if not path:
                return
        raise DamagedRemoteError(
            f"{self.url} gives a list of more than {_MAX_PAGES:,} pages", remedy="check the address"
        )

    def decode(self, content: bytes, kind: type[T], what: str) -> T:
        """Read a JSON document that the registry gave."""
        try:
            return msgspec.json.decode(content, type=kind)
        except (ValueError, RecursionError) as cause:
            raise DamagedRemoteError(
                f"{what} of {self.url} is damaged: {cause}",
                remedy="check that this is an OCI registry",
            ) from cause

    def _get_page(self, path: str) -> tuple[bytes | None, str]:
        """Return one page of a list, and the address of the next."""
        with self._request("GET", path) as response:
            if response.status_code == 404:
                return None, ""
            chunks = response.iter_content(CHUNK_BYTES)
            page = transfer.join_chunks(chunks, limit=_MAX_PAGE_BYTES, place=self.url)
            return page, response.links.get("next", {}).get("url", "")

    def _request(self, method: str, path: str, **arguments: Any) -> requests.Response:
        """Return the answer to a request. Errors are raised, but for finding nothing there."""
        arguments = {"timeout": self.policy.for_reading, "stream": True, **arguments}
        url = urljoin(self.base, path)
        response = self.session.request(method, url, **arguments)
        if response.status_code == 401 and self.auth.is_registry(response.url):
            response.close()
            self.auth.answer(response.headers.get("WWW-Authenticate", ""))
            response = self.session.request(method, url, **arguments)
        if response.ok or (method in ("GET", "DELETE") and response.status_code == 404):
            return response
        with response:
            raise self._error_for(method, response)

    def _error_for(self, method: str, response: requests.Response) -> Exception:
        status = response.status_code
        if status in (401, 403):
            verb = "read from" if method == "GET" else "write to"
            return self.auth.refusal(f"{verb} {self.url}", status)
        if method == "DELETE" and status == 405:
            return MissingError(
                f"cannot delete from {self.url}: the registry does not allow it (405)",
                remedy="have its administrator allow deleting, or use the registry's own "
                "retention rules on the tags `_cache-*`",
            )
        if method == "POST" and status == 404:
            return MissingError(
                f"cannot write to {self.url}: the registry has no such repository (404)",
                remedy="check its name, and create it first on a registry such as ECR",
            )
        body = next(response.iter_content(4096), b"")
        code = re.search(rb'"code":\s*"([A-Z_]+)"', body)
        if code:
            response.reason = f"{response.reason} ({code[1].decode()})"
        if _TRANSIENT_CODES.search(response.reason):
            return requests.ConnectionError(f"the server answered {status} {response.reason}")
        return requests.HTTPError(response=response)

    def _retrying(self, attempt: Callable[[], T], verb: str) -> T:
        return http.retrying(attempt, what=f"{verb} {self.url}", attempts=self.policy.attempts)


def _origin_of(address: Address) -> str:
    """Return the scheme and host at which the registry answers."""
    scheme = address.scheme.partition("+")[2]
    if not scheme:
        scheme = "http" if address.is_loopback else "https"
    if address.host == "docker.io":
        return f"{scheme}://registry-1.docker.io"
    return f"{scheme}://{address.host}"


def _check_digest(response: requests.Response, content: bytes) -> None:
    stated = response.headers.get("Docker-Content-Digest", "")
    if stated.startswith("sha256:") and stated != f"sha256:{digests.of_bytes(content)}":
        raise requests.ConnectionError("a manifest does not match its digest")
