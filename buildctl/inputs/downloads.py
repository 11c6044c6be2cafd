"""A download is known by its sha256.

It is fetched once from the first address that has it, and checked at every use.
"""

import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from buildctl.core import digests, process
from buildctl.core.errors import BuildctlError, MissingError, UsageError
from buildctl.core.events import Task
from buildctl.recipe.text import place_of
from buildctl.store.context import Context

Transfer = Callable[[str, Path, Task], str]
"""Such a function copies what is at an address into a file, and returns its sha256."""


def fetch(context: Context, urls: Sequence[str], sha256: str) -> Path:
    """Return the file in the store, which is downloaded if it is not there."""
    return fetch_lazily(context, file_name(urls[0]), sha256, lambda: urls, transfer)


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
    parts = urlsplit(url)
    if parts.scheme == "mirror":
        return transfer(f"{_mirror(parts.netloc).rstrip('/')}{parts.path}", path, task)
    if parts.scheme == "file":
        origin = Path(unquote(parts.path))
        if not origin.is_file():
            raise BuildctlError(
                f"there is no file at {url}", place=place_of(url), remedy="check the address"
            )
        return digests.of_file(shutil.copyfile(origin, path))
    if parts.scheme not in ("http", "https"):
        raise UsageError(
            f"cannot download `{url}`",
            place=place_of(url),
            remedy="use https://, http:// or file://",
        )
    from buildctl.core import http

    return http.download(url, path, task, verify=verify)


def file_name(url: str) -> str:
    """Return the name of the file that an address leads to."""
    return Path(unquote(urlsplit(url).path)).name.strip(".") or "download"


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
        command = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
        for address in process.run(command).stdout.split():
            if address.startswith("http") and address.endswith("/debian/"):
                return address
    raise MissingError(f"no {name} mirror is known", remedy=f"set {variable} to its address")


def _worst(failures: list[BuildctlError]) -> BuildctlError:
    """Return one error that mentions all. A wrong file matters more than an unreachable mirror."""
    worst = min(failures, key=lambda failure: failure.status)
    others = [f"also: {failure.brief}" for failure in failures if failure is not worst]
    worst.detail = "\n".join([*worst.detail.splitlines(), *others])
    return worst
