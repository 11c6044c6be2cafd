"""Files from a Python package index. Which index, and with what credentials, is up to the user's pip settings."""

import ast
import logging
import sys
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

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


def fetch(context: Context, pin: PypiFile) -> Path:
    # Asked for lazily, so that a file in the store costs no look at pip's settings.
    def find() -> list[str]:
        return [_link_named(pin.project, pin.file).url_without_fragment]

    return downloads.fetch_found(context, pin.file, pin.sha256, find, _transfer)


def pin_file(lock: Lock, project: str, file: str) -> PypiFile:
    return lock.pin(
        "pypi", file, lambda: _pinned(lock.context, project, _link_named(project, file))
    )


def pin_sdist(lock: Lock, requirement: str) -> PypiFile:
    def resolve() -> PypiFile:
        return _best(
            lock.context,
            requirement,
            "sdist",
            _finder(no_binary=[":all:"], ignore_compatibility=True),
        )

    return lock.pin("pypi", f"{requirement} sdist", resolve)


def pin_wheel(lock: Lock, requirement: str, python: str, arch: str) -> PypiFile:
    """The best wheel for a Python version, such as `3.11`, on Linux with glibc 2.28."""

    def resolve() -> PypiFile:
        from unearth import TargetPython

        tags = [
            *(f"manylinux_2_{minor}" for minor in range(28, 4, -1)),
            "manylinux2014",
            "manylinux2010",
            "manylinux1",
        ]
        version = tuple(map(int, python.split(".")))
        target = TargetPython(
            version, [f"cp{version[0]}{version[1]}"], "cp", [f"{tag}_{arch}" for tag in tags]
        )
        return _best(
            lock.context, requirement, "wheel", _finder(only_binary=[":all:"], target_python=target)
        )

    return lock.pin("pypi", f"{requirement} for Python {python} on {arch}", resolve)


def _best(context: Context, requirement: str, kind: str, finder: "PackageFinder") -> PypiFile:
    from packaging.requirements import InvalidRequirement, Requirement

    try:
        wanted = Requirement(requirement)
    except InvalidRequirement as cause:
        raise UsageError(
            f"`{requirement}` is no requirement",
            place=place_of(requirement),
            remedy="write it like `name==1.2`",
        ) from cause
    for package in finder.find_matches(wanted):
        return _pinned(context, wanted.name, package.link)
    raise _not_found(
        finder, wanted.name, f"a fitting {kind} of {requirement}", place_of(requirement)
    )


def _link_named(project: str, file: str) -> "Link":
    finder = _finder(ignore_compatibility=True)
    for package in finder.find_all_packages(project, allow_yanked=True):
        if package.link.filename == file:
            return package.link
    raise _not_found(finder, project, file, place_of(file))


def _pinned(context: Context, project: str, link: "Link") -> PypiFile:
    if sha256 := (link.hash_option or {}).get("sha256"):
        return PypiFile(str(project), link.filename, sha256[0])
    with context.store.scratch() as scratch:
        found = _transfer(link.url_without_fragment, scratch / "file", Task())
    return PypiFile(str(project), link.filename, found)


def _transfer(url: str, path: Path, task: Task) -> str:
    """As pip would: with its certificates, and with the login of the index that is on the same host."""
    settings, parts = _pip_settings(), urlsplit(url)
    for index in map(urlsplit, _indexes()):
        if (index.scheme, index.netloc.rpartition("@")[2]) == (parts.scheme, parts.netloc):
            parts = parts._replace(netloc=index.netloc)
    is_trusted = {parts.hostname, parts.netloc.rpartition("@")[2]} & set(
        settings.get("trusted-host", "").split()
    )
    return downloads.transfer(
        parts.geturl(), path, task, verify=False if is_trusted else settings.get("cert") or True
    )


def _indexes() -> list[str]:
    from unearth import PackageFinder

    settings = _pip_settings()
    if settings.get("no-index", "").lower() in ("1", "true", "yes", "on"):
        return []
    return [
        settings.get("index-url") or PackageFinder().sources[0]["url"],
        *settings.get("extra-index-url", "").split(),
    ]


def _not_found(finder: "PackageFinder", project: str, what: str, place: str) -> BuildctlError:
    # unearth takes an index that it cannot reach for an empty one.
    for index in (source["url"] for source in finder.sources if source["url"].startswith("http")):
        if (status := finder.session.get(f"{index.rstrip('/')}/{project}/").status_code) not in (
            200,
            404,
        ):
            return MissingError(
                f"cannot look for {what}: {index} answered {status}",
                remedy="check `pip config list`",
            )
    return UsageError(
        f"your package index does not have {what}", place=place, remedy="check its name and version"
    )


def _finder(**wishes: object) -> "PackageFinder":
    import ssl

    import httpx2
    from unearth import PackageFinder
    from unearth.auth import MultiDomainBasicAuth
    from unearth.fetchers import PyPIClient

    from buildctl.core import http

    class Client(PyPIClient):
        def send(self, request: httpx2.Request, **options: object) -> httpx2.Response:
            try:
                return super().send(request, **options)  # type: ignore[arg-type]
            except httpx2.TransportError as cause:
                raise MissingError(
                    f"cannot reach {request.url}: {cause}",
                    remedy="check the network and your proxy settings, then run again",
                ) from cause

    logging.getLogger("unearth").setLevel(logging.ERROR)
    settings, indexes = _pip_settings(), _indexes()
    verify = ssl.create_default_context(cafile=settings["cert"]) if settings.get("cert") else True
    client = Client(
        trusted_hosts=settings.get("trusted-host", "").split(),
        verify=verify,
        timeout=http.TIMEOUT[1],
    )
    client.auth = MultiDomainBasicAuth(prompting=False, index_urls=indexes)
    folders = [
        link
        for link in settings.get("find-links", "").split()
        if "://" in link or Path(link).exists()
    ]
    if not (indexes or folders):
        raise MissingError(
            "your pip settings allow no index, and name no folder", remedy="check `pip config list`"
        )
    return PackageFinder(client, index_urls=indexes, find_links=folders, **wishes)  # type: ignore[arg-type]


@cache
def _pip_settings() -> dict[str, str]:
    lines = process.run([sys.executable, "-m", "pip", "config", "list"]).stdout.splitlines()
    found = {
        key: ast.literal_eval(value)
        for key, _, value in (line.partition("=") for line in lines)
        if value
    }
    sections = ("global.", "install.", "download.", ":env:.")
    return {
        key.removeprefix(part): value
        for part in sections
        for key, value in found.items()
        if key.startswith(part)
    }
