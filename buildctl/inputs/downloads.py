"""Files known by their sha256: fetched once from the first address that has them, and checked at every use."""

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


def fetch(context: Context, urls: Sequence[str], sha256: str) -> Path:
    return fetch_found(context, file_name(urls[0]), sha256, lambda: urls, transfer)


def fetch_found(
    context: Context,
    name: str,
    sha256: str,
    find: Callable[[], Sequence[str]],
    get: Callable[[str, Path, Task], str],
) -> Path:
    """Like `fetch`, for a file whose addresses cost something to find."""

    def make(path: Path) -> None:
        context.require_network(name)
        failures: list[BuildctlError] = []
        with context.reporter.task(f"download {name}", in_bytes=True) as task:
            for url in find():
                try:
                    if (found := get(url, path, task)) == sha256.lower():
                        return
                    raise BuildctlError(
                        f"{url} does not have the expected sha256",
                        place=place_of(sha256),
                        detail=f"expected {sha256}\nfound    {found}",
                        remedy="if you trust the file that is there now, pin its sha256",
                    )
                except BuildctlError as failure:
                    failures.append(failure)
        raise _worst(failures)

    return context.store.ensure(
        "downloads", sha256.lower(), make, lambda path: digests.of_file(path) == path.name
    )


def transfer(url: str, path: Path, task: Task, *, verify: str | bool = True) -> str:
    """Copy what is at the address into the file, and return its sha256."""
    parts = urlsplit(url)
    if parts.scheme == "mirror":
        return transfer(f"{_mirror(parts.netloc).rstrip('/')}{parts.path}", path, task)
    if parts.scheme == "file":
        if not (origin := Path(unquote(parts.path))).is_file():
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
    return Path(unquote(urlsplit(url).path)).name.strip(".") or "download"


def _mirror(name: str) -> str:
    variable = f"BUILDCTL_MIRROR_{name.upper().replace('-', '_')}"
    if address := os.environ.get(variable):
        return address
    if name == "debian" and shutil.which("apt-get"):
        known = process.run(
            ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
        ).stdout.split()
        if address := next(
            (uri for uri in known if uri.startswith("http") and uri.endswith("/debian/")), ""
        ):
            return address
    raise MissingError(f"no {name} mirror is known", remedy=f"set {variable} to its address")


def _worst(failures: list[BuildctlError]) -> BuildctlError:
    """A wrong file matters more than an unreachable mirror."""
    worst = min(failures, key=lambda failure: failure.status)
    others = [f"also: {failure.brief}" for failure in failures if failure is not worst]
    worst.detail = "\n".join(filter(None, [worst.detail, *others]))
    return worst
