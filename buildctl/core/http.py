"""Makes HTTP requests with time-outs and retries. The proxies and ~/.netrc are the user's."""

import base64
import hashlib
import os
import ssl
import time
from collections.abc import Callable
from html.parser import HTMLParser
from pathlib import Path
from typing import IO, Any, TypeVar, cast
from urllib.parse import urljoin

import requests
import urllib3

from buildctl.core import certificates
from buildctl.core.errors import BuildctlError, MissingError
from buildctl.core.events import Task

T = TypeVar("T")

TIMEOUT = (15.0, 60.0)
"""These are the seconds allowed for connecting, and for silence after that."""
ATTEMPTS = 4
_CHUNK_BYTES = 1 << 20
_MAX_DELAY_SECONDS = 60
# A .tar.gz that the server labels as compressed would be unpacked on the way.
_AS_STORED = {"Accept-Encoding": "identity"}
_TRANSIENT_STATUSES = {408, 429, 500, 502, 503, 504}


class HttpSession(requests.Session):
    """This session trusts every authority that the user does, whichever variable names it."""

    def merge_environment_settings(
        self, url: Any, proxies: Any, stream: Any, verify: Any, cert: Any
    ) -> Any:
        """Put the file of all authorities in place of the one that requests would choose."""
        if isinstance(verify, str):
            verify = certificates.bundle(verify)
        elif verify is not False:
            verify = certificates.bundle()
        return super().merge_environment_settings(url, proxies, stream, verify, cert)


def retrying(attempt: Callable[[], T], *, what: str, attempts: int = ATTEMPTS) -> T:
    """Repeat a whole transfer while it fails in a way that may pass.

    `what` completes the words "cannot …" in the error.
    """
    number = 0
    while True:
        number += 1
        try:
            return attempt()
        except requests.RequestException as cause:
            if number == attempts or not _is_transient(cause):
                raise _explain(cause, what) from cause
            time.sleep(_delay(cause, number))


def download(
    url: str,
    path: Path,
    task: Task,
    *,
    verify: str | bool = True,
    on_response: Callable[..., None] | None = None,
) -> str:
    """Write what is at the URL into a file, and return its sha256.

    `on_response` sees each response, and so each redirect before it is followed.
    """

    def attempt() -> str:
        with HttpSession() as session:
            if on_response:
                session.hooks["response"].append(on_response)
            response = session.get(
                url, stream=True, timeout=TIMEOUT, headers=_AS_STORED, verify=verify
            )
            return _save(response, path, task)

    return retrying(attempt, what=f"download {url}")


def read_stream(url: str, read: Callable[[IO[bytes]], None]) -> None:
    """Hand what is at the URL to a function, which may stop before the end."""

    def attempt() -> None:
        with HttpSession() as session:
            response = session.get(url, stream=True, timeout=TIMEOUT, headers=_AS_STORED)
            response.raise_for_status()
            try:
                read(cast(IO[bytes], response.raw))
            except urllib3.exceptions.HTTPError as cause:
                raise requests.ConnectionError(cause) from cause
            finally:
                response.close()

    retrying(attempt, what=f"download {url}")


def connection_error(what: str, cause: BaseException) -> MissingError:
    """Return the error for a request that got no answer, which names the first cause of all."""
    root = _root_cause(cause)
    if isinstance(root, ssl.SSLCertVerificationError):
        return untrusted_certificate(what, root.verify_message)
    return MissingError(
        f"cannot {what}: {root}", remedy="check the network and your proxy settings, then run again"
    )


def untrusted_certificate(what: str, reason: str) -> MissingError:
    """Return the error for a server whose certificate did not pass."""
    return MissingError(
        f"cannot {what}: the server's certificate is not trusted ({reason})",
        detail="\n".join(certificates.problems()),
        remedy="if your company has its own certificate authority, "
        "name its PEM file in SSL_CERT_FILE",
    )


def basic_auth(login: tuple[str, str] | None) -> requests.auth.HTTPBasicAuth | None:
    """Return a login for requests, as bytes, since it would send text as Latin-1."""
    if login is None:
        return None
    user, password = login
    return requests.auth.HTTPBasicAuth(os.fsencode(user), os.fsencode(password))


def basic_authorization(user: str, password: str) -> str:
    """Return the value of the Authorization header for a login."""
    encoded = base64.b64encode(os.fsencode(f"{user}:{password}"))
    return f"Basic {encoded.decode()}"


def links_in(page: bytes, url: str) -> list[str]:
    """Return the absolute address of each link in the HTML page that was found at the URL."""
    parser = _LinkParser()
    parser.feed(page.decode(errors="replace"))
    return [urljoin(url, link) for link in parser.links]


class _LinkParser(HTMLParser):
    """This parser collects the targets of a page's links."""

    def __init__(self) -> None:
        super().__init__()
        self.links: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        """Note the target if the tag is a link."""
        target = dict(attrs).get("href")
        if tag == "a" and target:
            self.links.append(target)


def _save(response: requests.Response, path: Path, task: Task) -> str:
    response.raise_for_status()
    total = int(response.headers.get("Content-Length", 0)) or None
    digest = hashlib.sha256()
    with path.open("wb") as file:
        for chunk in response.iter_content(_CHUNK_BYTES):
            file.write(chunk)
            digest.update(chunk)
            task.update(file.tell(), total)
    return digest.hexdigest()


def _is_transient(cause: requests.RequestException) -> bool:
    if cause.response is not None:
        return cause.response.status_code in _TRANSIENT_STATUSES
    if isinstance(cause, ValueError | requests.exceptions.SSLError):
        return False
    return "NameResolutionError" not in str(cause)


def _delay(cause: requests.RequestException, attempt_number: int) -> float:
    """Return the seconds to wait: what the server asks for, or else twice as long each time."""
    if cause.response is not None:
        asked = cause.response.headers.get("Retry-After", "")
        if asked.isdigit():
            return min(float(asked), _MAX_DELAY_SECONDS)
    return 0.25 * 2.0**attempt_number


def _explain(cause: requests.RequestException, what: str) -> BuildctlError:
    response = cause.response
    if response is None:
        return connection_error(what, cause)
    brief = f"cannot {what}: the server answered {response.status_code} {response.reason}"
    if response.status_code in (401, 403):
        return MissingError(brief, remedy="check your credentials for that server")
    if response.status_code in _TRANSIENT_STATUSES:
        return MissingError(brief, remedy="try again later")
    return BuildctlError(brief, remedy="check the address")


def _root_cause(error: BaseException) -> BaseException:
    deeper = error.__cause__ or error.__context__
    if deeper is None:
        return error
    return _root_cause(deeper)
