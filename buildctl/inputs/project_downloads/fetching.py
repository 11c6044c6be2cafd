"""This module pins a project's downloads, and puts them into the store."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from msgspec.structs import replace

from buildctl.core import digests
from buildctl.core.errors import BuildctlError
from buildctl.core.events import Task
from buildctl.inputs import downloads, git, trees
from buildctl.inputs.project_downloads import addresses
from buildctl.recipe.model import Recipe
from buildctl.recipe.step import Download
from buildctl.recipe.text import place_of
from buildctl.store.context import Context

_DISCOVERY = "/info/refs?service=git-upload-pack"


class UnlistedAddress(BuildctlError):
    """A project has asked for an address that could be fetched if the recipe listed it."""

    address: str


def pin(context: Context, recipe: Recipe, wanted: Download) -> Download:
    """Return a permitted download with the sha256 or the commit that it has now."""
    with context.store.scratch() as scratch:
        if wanted.revision:
            with context.reporter.task(f"pin {wanted.title}"):
                url = _repository(recipe, wanted)
                commit, is_tag = git.resolve(url, scratch, wanted.revision)
            return replace(wanted, commit=commit, is_tag=is_tag)
        with context.reporter.task(f"pin {wanted.title}", in_bytes=True) as task:
            sha256 = _transfer(recipe, wanted.url, scratch / "file", task)
        context.store.ensure("downloads", sha256, (scratch / "file").rename)
        return replace(wanted, sha256=sha256)


def fetch(context: Context, recipe: Recipe, pinned: Download) -> Path:
    """Return a download's file in the store. For a commit, that is a pack of git's objects."""
    if pinned.revision:

        def make(folder: Path) -> None:
            context.require_network(pinned.title)
            with context.reporter.task(f"fetch {pinned.title}"), context.store.scratch() as scratch:
                pack = git.pack(_repository(recipe, pinned), scratch, pinned.commit)
                folder.mkdir()
                pack.rename(folder / "pack")

        name = digests.of_data(["pack", pinned.commit])[:32]
        return trees.stored(context, "git", name, make).root / "pack"

    def transfer(url: str, path: Path, task: Task) -> str:
        sha256 = _transfer(recipe, url, path, task)
        if sha256 != pinned.sha256:
            raise BuildctlError(
                f"{url} has changed since it was pinned",
                detail=f"expected {pinned.sha256}\nfound    {sha256}",
                remedy="if you trust the file that is there now, run `buildctl lock --update`",
            )
        return sha256

    name = downloads.file_name(pinned.url)
    return downloads.fetch_lazily(context, name, pinned.sha256, lambda: [pinned.url], transfer)


def patterns_in(file: Path) -> list[str]:
    """Return a pattern for each address in a `prefetch` file, up to the first variable in it."""
    text = file.read_text(errors="replace")
    found = []
    for start, variable in re.findall(r'(https?://[^\s"()$/]+(?:/[^\s"()$]*)?)(\$?)', text):
        found += [start, f"{start.rstrip('/')}/*"]
        if variable and start.count("/") > 2:
            found.append(f"{start}*")
    return found


def refusal(recipe: Recipe, address: str, brief: str) -> BuildctlError:
    """Return the error for an address that the recipe does not list, with the line to add."""
    if not addresses.is_remote(address):
        return BuildctlError(
            f"{brief}, which buildctl never fetches",
            remedy="it takes http, https, ssh and git addresses that have no `..` in them",
        )
    pattern = addresses.pattern_for(address)
    line = f"downloads: ['{pattern}']"
    remedy = f"if you trust it, add this line to the recipe: {line}"
    if recipe.downloads:
        remedy = f"if you trust it, add this to the recipe's `downloads`: '{pattern}'"
    error = UnlistedAddress(
        f"{brief}, which the recipe's `downloads` does not list",
        place=place_of(recipe.name),
        remedy=remedy,
    )
    error.address = address
    return error


def _transfer(recipe: Recipe, url: str, path: Path, task: Task) -> str:
    from buildctl.core import http

    origin = addresses.mirrored(url)
    if origin != url and origin.startswith("file://"):
        return downloads.transfer(origin, path, task)
    return http.download(origin, path, task, on_response=_redirect_guard(recipe, url))


def _repository(recipe: Recipe, download: Download) -> str:
    """Return where a repository is after any redirects, which git itself cannot check."""
    import requests

    from buildctl.core import http

    url = addresses.mirrored(download.url)
    if not url.startswith(("http://", "https://")):
        return url
    hooks = {"response": _redirect_guard(recipe, download.url, suffix=_DISCOVERY)}
    try:
        with http.HttpSession() as session:
            first = url.rstrip("/") + _DISCOVERY
            response = session.get(first, stream=True, timeout=http.TIMEOUT, hooks=hooks)
    except requests.RequestException:
        # git may get through with its own settings, or else says why it cannot.
        return url
    if response.history:
        return response.url.removesuffix(_DISCOVERY)
    return url


def _redirect_guard(recipe: Recipe, url: str, suffix: str = "") -> Callable[..., None]:
    """Return a function that sees each response, and refuses a redirect before it is followed."""
    allowed = [*recipe.downloads, *(f"{mirror}*" for mirror in addresses.mirrors().values())]
    # `prefetch` has always trusted its addresses with wherever they lead.
    is_trusted = recipe.has_prefetch and not addresses.matches(url, recipe.downloads)

    def check(response: Any, **_: object) -> None:
        if response.is_redirect and not is_trusted:
            target = urljoin(response.url, response.headers["Location"]).removesuffix(suffix)
            if not addresses.matches(target, allowed):
                raise refusal(recipe, target, f"{url} redirects to {target}")

    return check
