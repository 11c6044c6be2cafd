"""The OCI distribution protocol: blobs, manifests and tags in one repository."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import urljoin

import msgspec
import requests

from buildctl.core import digests, http
from buildctl.core.errors import UsageError
from buildctl.core.events import Task
from buildctl.remotes.address import Address
from buildctl.remotes.index import MAX_RECORD, Blob, Damaged
from buildctl.remotes.login import SignIn
from buildctl.remotes.remote import CHUNK, Body, Consumer, Content, Patience, T, gather

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
INDEX = "application/vnd.oci.image.index.v1+json"
# Docker's own kinds too, or the registry would say that a tag with a container image on it is free.
_ACCEPT = f"{MANIFEST}, {INDEX}, " + ", ".join(
    f"application/vnd.docker.distribution.manifest{kind}.v2+json" for kind in ("", ".list")
)
_REPOSITORY = re.compile(r"[a-z0-9]+(?:(?:[./]|__?|-+)[a-z0-9]+)*")
# Bytes that changed on the way, or a blob that another publisher is storing at this very moment.
_PASSING = re.compile(r"DIGEST_INVALID|MANIFEST_INVALID|BLOB_UNKNOWN")
_MAX_PAGES = 10_000


class _Tags(msgspec.Struct):
    tags: list[str] | None = None


class Registry:
    def __init__(self, address: Address, patience: Patience) -> None:
        if not _REPOSITORY.fullmatch(address.path):
            raise UsageError(
                f"{address.url} does not name a repository",
                remedy="write it like oci://registry.example.com/team/bundles: in lower case, and with no tag",
            )
        scheme = address.scheme.partition("+")[2] or ("http" if address.loopback else "https")
        origin = (
            f"{scheme}://{'registry-1.docker.io' if address.host == 'docker.io' else address.host}"
        )
        self.url, self.base, self.patience = address.url, f"{origin}/v2/{address.path}/", patience
        self.session = requests.Session()
        self.session.auth = self.sign_in = SignIn(
            address, origin, (patience.connect, patience.silence)
        )

    def receive(self, blob: Blob, consume: Consumer[T]) -> T | None:
        def attempt() -> T | None:
            with self._request("GET", f"blobs/sha256:{blob.sha256}") as response:
                return (
                    None if response.status_code == 404 else consume(response.iter_content(CHUNK))
                )

        return self._retrying(attempt, "read from")

    def send(self, blob: Blob, content: Content, task: Task) -> None:
        def attempt() -> None:
            with self._request("POST", "blobs/uploads/") as started:
                place = urljoin(started.url, started.headers.get("Location", ""))
            self._request(
                "PUT",
                place,
                params={"digest": f"sha256:{blob.sha256}"},
                data=Body([content], task),
                headers={"Content-Type": "application/octet-stream"},
                timeout=(self.patience.silence, self.patience.upload_silence),
            ).close()

        self._retrying(attempt, "write to")

    def manifest(self, reference: str) -> bytes | None:
        def attempt() -> bytes | None:
            with self._request(
                "GET", f"manifests/{reference}", headers={"Accept": _ACCEPT}
            ) as response:
                if response.status_code == 404:
                    return None
                content = gather(
                    response.iter_content(CHUNK), MAX_RECORD, f"{self.url}:{reference}"
                )
                _check_digest(response, content)
                return content

        return self._retrying(attempt, "read from")

    def put_manifest(self, reference: str, content: bytes, media_type: str) -> Mapping[str, str]:
        """Returns the headers of the answer."""

        def attempt() -> Mapping[str, str]:
            headers = {"Content-Type": media_type}
            with self._request(
                "PUT", f"manifests/{reference}", data=content, headers=headers
            ) as response:
                _check_digest(response, content)
                return response.headers

        return self._retrying(attempt, "write to")

    def tags(self) -> list[str]:
        pages = [self.decode(page, _Tags, "the list of tags") for page in self.pages("tags/list")]
        return [
            tag
            for page in pages
            for tag in page.tags or []
            if re.fullmatch(r"\w[\w.-]*", tag, re.ASCII)
        ]

    def pages(self, path: str) -> Iterator[bytes]:
        """A list that may come in parts. Nothing if the registry has no such list."""

        def attempt() -> tuple[bytes | None, str]:
            with self._request("GET", path) as response:
                if response.status_code == 404:
                    return None, ""
                following = response.links.get("next", {}).get("url", "")
                return gather(response.iter_content(CHUNK), 16 * MAX_RECORD, self.url), following

        for _ in range(_MAX_PAGES):
            page, path = self._retrying(attempt, "list")
            if page is not None:
                yield page
            if not path:
                return
        raise Damaged(
            f"{self.url} gives a list of more than {_MAX_PAGES:,} pages", remedy="check the address"
        )

    def decode(self, content: bytes, kind: type[T], what: str) -> T:
        try:
            return msgspec.json.decode(content, type=kind)
        except (ValueError, RecursionError) as cause:
            raise Damaged(
                f"{what} of {self.url} is damaged: {cause}",
                remedy="check that this is an OCI registry",
            ) from cause

    def _request(self, method: str, place: str, **arguments: Any) -> requests.Response:
        """The answer, unless it is an error other than a read that finds nothing."""
        arguments = {"timeout": self.sign_in.timeout, "stream": True, **arguments}
        url = urljoin(self.base, place)
        response = self.session.request(method, url, **arguments)
        if response.status_code == 401 and self.sign_in.is_registry(response.url):
            response.close()
            self.sign_in.answer(response.headers.get("WWW-Authenticate", ""))
            response = self.session.request(method, url, **arguments)
        if response.ok or (method, response.status_code) == ("GET", 404):
            return response
        with response:
            if response.status_code in (401, 403):
                verb = "read from" if method == "GET" else "write to"
                raise self.sign_in.refusal(f"{verb} {self.url}", response.status_code)
            if code := re.search(rb'"code":\s*"([A-Z_]+)"', next(response.iter_content(4096), b"")):
                response.reason = f"{response.reason} ({code[1].decode()})"
            if _PASSING.search(response.reason):
                raise requests.ConnectionError(
                    f"the server answered {response.status_code} {response.reason}"
                )
            raise requests.HTTPError(response=response)

    def _retrying(self, attempt: Callable[[], T], verb: str) -> T:
        return http.retrying(attempt, what=f"{verb} {self.url}", attempts=self.patience.attempts)


def _check_digest(response: requests.Response, content: bytes) -> None:
    stated = response.headers.get("Docker-Content-Digest", "")
    if stated.startswith("sha256:") and stated != f"sha256:{digests.of_bytes(content)}":
        raise requests.ConnectionError("a manifest does not match its digest")
