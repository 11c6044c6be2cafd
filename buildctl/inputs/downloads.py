"""A download is known by its sha256.

It is fetched once from the first address that has it, and checked at every use.
"""

import os
import shutil
import threading
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import IO
from urllib.parse import unquote, urlsplit

from buildctl.core import digests, process
from buildctl.core.errors import BuildctlError, MissingError, UsageError
from buildctl.core.events import Task
from buildctl.recipe.text import place_of, with_place
from buildctl.store.context import Context

Transfer = Callable[[str, Path, Task], str]
"""Such a function copies what is at an address into a file, and returns its sha256."""

_MEMBER = "#member="
"""After the address of a tar archive, this names one file in it."""
# Downloads that run side by side wait for one answer.
_ASKING_APT = threading.Lock()


def fetch(context: Context, urls: Sequence[str], sha256: str) -> Path:
    """Return the file in the store, which is downloaded if it is not there."""
    name = file_name(urls[0].partition(_MEMBER)[0])
    return fetch_lazily(context, name, sha256, lambda: urls, transfer)


def fetch_lazily(
    context: Context, name: str, sha256: str, find_urls: Callable[[], Sequence[str]], get: Transfer
) -> Path:
    """Do as `fetch` does, but find the addresses only if the store lacks the file."""

    def download(path: Path) -> None:
        context.require_network(name)
        failures: list[BuildctlError] = []
        with context.reporter.task(f"download {name}", in_bytes=True) as task:
            for url in find_urls():
                try:
                    _require_digest(url, get(url, path, task), sha256)
                    return
                except BuildctlError as failure:
                    failures.append(failure)
            raise _worst(failures)

    def is_intact(path: Path) -> bool:
        return digests.of_file(path) == path.name

    return context.store.ensure("downloads", sha256.lower(), download, is_intact)


def transfer(url: str, path: Path, task: Task, *, verify: str | bool = True) -> str:
    """Copy what is at the address into the file, and return its sha256."""
    address, _, member = url.partition(_MEMBER)
    url = with_place(address, place_of(url))
    parts = urlsplit(url)
    if parts.scheme == "mirror":
        url = f"{_mirror(parts.netloc).rstrip('/')}{parts.path}"
        parts = urlsplit(url)
    if parts.scheme not in ("file", "http", "https"):
        raise UsageError(
            f"cannot download `{url}`",
            place=place_of(url),
            remedy="use https://, http:// or file://",
        )
    if member:
        return _transfer_member(url, unquote(member), path)
    if parts.scheme == "file":
        return digests.of_file(shutil.copyfile(_local_file(url), path))
    from buildctl.core import http

    return http.download(url, path, task, verify=verify)


def file_name(url: str) -> str:
    """Return the name of the file that an address leads to."""
    path = url.partition(_MEMBER)[2] or urlsplit(url).path
    return Path(unquote(path)).name.strip(".") or "download"


def _transfer_member(url: str, member: str, path: Path) -> str:
    from buildctl.core import archives, http

    def copy(stream: IO[bytes]) -> None:
        archives.copy_member(stream, file_name(url), member, path)

    if urlsplit(url).scheme == "file":
        with _local_file(url).open("rb") as file:
            copy(file)
    else:
        http.read_stream(url, copy)
    return digests.of_file(path)


def _local_file(url: str) -> Path:
    origin = Path(unquote(urlsplit(url).path))
    if not origin.is_file():
        raise BuildctlError(
            f"there is no file at {url}", place=place_of(url), remedy="check the address"
        )
    return origin


def _require_digest(url: str, found: str, expected: str) -> None:
    if found != expected.lower():
        raise BuildctlError(
            f"{url} does not have the expected sha256",
            place=place_of(expected),
            detail=f"expected {expected}\nfound    {found}",
            remedy="if you trust the file that is there now, pin its sha256",
        )


def _mirror(name: str) -> str:
    """Return the address that `mirror://NAME` stands for."""
    variable = f"BUILDCTL_MIRROR_{name.upper().replace('-', '_')}"
    if os.environ.get(variable):
        return os.environ[variable]
    if name == "debian" and shutil.which("apt-get"):
        with _ASKING_APT:
            addresses = _apt_repositories()
        for address in addresses:
            if address.startswith("http") and address.endswith("/debian/"):
                return address
    raise MissingError(f"no {name} mirror is known", remedy=f"set {variable} to its address")


@cache
def _apt_repositories() -> list[str]:
    command = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    return process.run(command, check=False).stdout.split()


def _worst(failures: list[BuildctlError]) -> BuildctlError:
    """Return one error that mentions all. A wrong file matters more than an unreachable mirror."""
    worst = min(failures, key=lambda failure: failure.status)
    others = [f"also: {failure.brief}" for failure in failures if failure is not worst]
    worst.detail = "\n".join([*worst.detail.splitlines(), *others])
    return worst
