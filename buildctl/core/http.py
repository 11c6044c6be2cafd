"""HTTP with time-outs and retries. Proxies, CA bundles and ~/.netrc are the user's, as requests reads them."""

import hashlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import requests

from buildctl.core.errors import BuildctlError, MissingError
from buildctl.core.events import Task

T = TypeVar("T")

TIMEOUT = (15.0, 60.0)
"""Seconds to connect, and seconds of silence after that."""
ATTEMPTS = 4
CHUNK = 1 << 20
_PASSING = {408, 429, 500, 502, 503, 504}


def retrying(attempt: Callable[[], T], *, what: str, attempts: int = ATTEMPTS) -> T:
    """Repeat a whole transfer while it fails in a way that may pass. `what` completes "cannot …"."""
    number = 0
    while True:
        number += 1
        try:
            return attempt()
        except requests.RequestException as cause:
            delay = _delay(cause, number)
            if delay is None or number == attempts:
                raise _explain(cause, what) from cause
            time.sleep(delay)


def save(response: requests.Response, path: Path, task: Task) -> str:
    """Stream a response into a file, and return the sha256 of what arrived."""
    response.raise_for_status()
    total = int(response.headers.get("Content-Length", 0)) or None
    digest = hashlib.sha256()
    with path.open("wb") as file:
        for chunk in response.iter_content(CHUNK):
            file.write(chunk)
            digest.update(chunk)
            task.update(file.tell(), total)
    return digest.hexdigest()


def download(url: str, path: Path, task: Task, *, verify: str | bool = True) -> str:
    def attempt() -> str:
        # A server that compresses a .tar.gz once more would have it unpacked on the way, and its hash changed.
        headers = {"Accept-Encoding": "identity"}
        with requests.get(
            url, stream=True, timeout=TIMEOUT, headers=headers, verify=verify
        ) as response:
            return save(response, path, task)

    return retrying(attempt, what=f"download {url}")


def _delay(cause: requests.RequestException, number: int) -> float | None:
    if cause.response is not None:
        if cause.response.status_code not in _PASSING:
            return None
        if (asked := cause.response.headers.get("Retry-After", "")).isdigit():
            return min(float(asked), 60)
    elif isinstance(
        cause, ValueError | requests.exceptions.SSLError
    ) or "NameResolutionError" in str(cause):
        return None
    return float(0.25 * 2**number)


def _explain(cause: requests.RequestException, what: str) -> BuildctlError:
    if (response := cause.response) is not None:
        brief = f"cannot {what}: the server answered {response.status_code} {response.reason}"
        if response.status_code in (401, 403):
            return MissingError(brief, remedy="check your credentials for that server")
        if response.status_code in _PASSING:
            return MissingError(brief, remedy="try again later")
        return BuildctlError(brief, remedy="check the address")
    root: BaseException = cause
    while deeper := root.__cause__ or root.__context__:
        root = deeper
    return MissingError(
        f"cannot {what}: {root}", remedy="check the network and your proxy settings, then run again"
    )
