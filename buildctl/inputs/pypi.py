"""This module pins and fetches files from a Python package index.

The user's pip settings decide which index that is, and with what credentials it is reached.
"""

import ast
import logging
import sys
import threading
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import SplitResult, urlsplit

from buildctl.core import process
from buildctl.core.errors import BuildctlError, MissingError, UsageError
from buildctl.core.events import Task
from buildctl.inputs import downloads
from buildctl.inputs.lock import Lock
from buildctl.recipe.step import PypiFile
from buildctl.recipe.text import place_of
from buildctl.store.context import Context

if TYPE_CHECKING:
    from unearth import Link, PackageFinder
    from unearth.fetchers import PyPIClient

# These are the wheels that run on glibc 2.28, best first.
_MANYLINUX_TAGS = (
    *(f"manylinux_2_{minor}" for minor in range(28, 4, -1)),
    "manylinux2014",
    "manylinux2010",
    "manylinux1",
)
# A later section overrides an earlier one.
_PIP_SECTIONS = ("global.", "install.", "download.", ":env:.")
_ASKING_PIP = threading.Lock()


def fetch(context: Context, pin: PypiFile) -> Path:
    """Return a pinned file in the store. If it is there already, pip's settings are not read."""

    def find_urls() -> list[str]:
        return [_link_named(pin.project, pin.file).url_without_fragment]

    return downloads.fetch_lazily(context, pin.file, pin.sha256, find_urls, _transfer)


def pin_file(lock: Lock, project: str, file: str) -> PypiFile:
    """Pin the project's file of this name."""

    def resolve() -> PypiFile:
        return _pin_link(lock.context, project, _link_named(project, file))

    return lock.pin("pypi", file, resolve)


def pin_sdist(lock: Lock, requirement: str) -> PypiFile:
    """Pin the newest source distribution that meets the requirement."""

    def resolve() -> PypiFile:
        finder = _finder(no_binary=[":all:"], ignore_compatibility=True)
        return _best(lock.context, requirement, "sdist", finder)

    return lock.pin("pypi", f"{requirement} sdist", resolve)


def pin_wheel(lock: Lock, requirement: str, python: str, arch: str) -> PypiFile:
    """Pin the best wheel for a Python version, such as `3.11`, on Linux with glibc 2.28."""

    def resolve() -> PypiFile:
        from unearth import TargetPython

        major, minor = map(int, python.split("."))
        platforms = [f"{tag}_{arch}" for tag in _MANYLINUX_TAGS]
        target = TargetPython((major, minor), [f"cp{major}{minor}"], "cp", platforms)
        finder = _finder(only_binary=[":all:"], target_python=target)
        return _best(lock.context, requirement, "wheel", finder)

    return lock.pin("pypi", f"{requirement} for Python {python} on {arch}", resolve)


def _best(context: Context, requirement: str, kind: str, finder: "PackageFinder") -> PypiFile:
    from packaging.requirements import InvalidRequirement, Requirement

    place = place_of(requirement)
    try:
        wanted = Requirement(requirement)
    except InvalidRequirement as cause:
        raise UsageError(
            f"`{requirement}` is no requirement", place=place, remedy="write it like `name==1.2`"
        ) from cause
    best = next(iter(finder.find_matches(wanted)), None)
    if best is None:
        raise _not_found(finder, wanted.name, f"a fitting {kind} of {requirement}", place)
    return _pin_link(context, wanted.name, best.link)


def _link_named(project: str, file: str) -> "Link":
    finder = _finder(ignore_compatibility=True)
    for package in finder.find_all_packages(project, allow_yanked=True):
        if package.link.filename == file:
            return package.link
    raise _not_found(finder, project, file, place_of(file))


def _pin_link(context: Context, project: str, link: "Link") -> PypiFile:
    """The file is downloaded only if the index does not tell its digest."""
    stated = (link.hash_option or {}).get("sha256")
    if stated:
        return PypiFile(str(project), link.filename, stated[0])
    with context.store.scratch() as scratch:
        sha256 = _transfer(link.url_without_fragment, scratch / "file", Task())
    return PypiFile(str(project), link.filename, sha256)


def _transfer(url: str, path: Path, task: Task) -> str:
    """Download as pip would: with its certificates, and the login of an index on the same host."""
    settings = _pip_settings()
    parts = urlsplit(url)
    for index in map(urlsplit, _indexes()):
        if index.scheme == parts.scheme and _host_and_port(index) == parts.netloc:
            parts = parts._replace(netloc=index.netloc)
    verify: str | bool = settings.get("cert") or True
    trusted_hosts = settings.get("trusted-host", "").split()
    if parts.hostname in trusted_hosts or _host_and_port(parts) in trusted_hosts:
        verify = False
    return downloads.transfer(parts.geturl(), path, task, verify=verify)


def _host_and_port(parts: SplitResult) -> str:
    return parts.netloc.rpartition("@")[2]


def _indexes() -> list[str]:
    from unearth import PackageFinder

    settings = _pip_settings()
    if settings.get("no-index", "").lower() in ("1", "true", "yes", "on"):
        return []
    main = settings.get("index-url") or PackageFinder().sources[0]["url"]
    return [main, *settings.get("extra-index-url", "").split()]


def _not_found(finder: "PackageFinder", project: str, what: str, place: str) -> BuildctlError:
    """Ask each index again, because unearth takes one that refuses it for an empty one."""
    for source in finder.sources:
        index = source["url"]
        if not index.startswith("http"):
            continue
        status = finder.session.get(f"{index.rstrip('/')}/{project}/").status_code
        if status not in (200, 404):
            return MissingError(
                f"cannot look for {what}: {index} answered {status}",
                remedy="check `pip config list`",
            )
    return UsageError(
        f"your package index does not have {what}", place=place, remedy="check its name and version"
    )


def _finder(**preferences: Any) -> "PackageFinder":
    from unearth import PackageFinder

    logging.getLogger("unearth").setLevel(logging.ERROR)
    indexes = _indexes()
    links = _pip_settings().get("find-links", "").split()
    links = [link for link in links if "://" in link or Path(link).exists()]
    if not (indexes or links):
        raise MissingError(
            "your pip settings allow no index, and name no folder", remedy="check `pip config list`"
        )
    # unearth's own client does not quite fit the type that unearth asks for.
    client: Any = _client(indexes)
    return PackageFinder(client, index_urls=indexes, find_links=links, **preferences)


def _client(indexes: list[str]) -> "PyPIClient":
    import ssl

    import httpx2
    from unearth.auth import MultiDomainBasicAuth
    from unearth.fetchers import PyPIClient

    from buildctl.core import certificates, http

    class ExplainingClient(PyPIClient):
        """This turns a failed connection into an error that names its cause."""

        def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
            try:
                return super().send(request, **options)
            except httpx2.TransportError as cause:
                raise http.connection_error(f"reach {request.url}", cause) from cause

    settings = _pip_settings()
    client = ExplainingClient(
        trusted_hosts=settings.get("trusted-host", "").split(),
        verify=ssl.create_default_context(cafile=certificates.bundle(settings.get("cert"))),
        timeout=http.TIMEOUT[1],
    )
    client.auth = MultiDomainBasicAuth(prompting=False, index_urls=indexes)
    return client


def _pip_settings() -> dict[str, str]:
    """pip is slow to start, so downloads that run side by side wait for one answer."""
    with _ASKING_PIP:
        return _ask_pip()


@cache
def _ask_pip() -> dict[str, str]:
    """Ask pip, which prints lines such as `global.index-url='…'`."""
    lines = process.run([sys.executable, "-m", "pip", "config", "list"]).stdout.splitlines()
    settings = {}
    for section in _PIP_SECTIONS:
        for line in lines:
            key, _, value = line.partition("=")
            if value and key.startswith(section):
                settings[key.removeprefix(section)] = ast.literal_eval(value)
    return settings
