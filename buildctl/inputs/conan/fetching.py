"""This module fetches conan's recipes and their sources, for a build with no network."""

import shutil
from collections.abc import Collection, Iterator
from pathlib import Path

from msgspec.structs import replace

from buildctl.core import files
from buildctl.core.errors import BuildctlError
from buildctl.inputs.conan import call, user_settings
from buildctl.inputs.conan.cache import ConanCache
from buildctl.inputs.conan.call import ConanCall, Node
from buildctl.recipe.step import Step
from buildctl.store.context import Context


def fetch(
    context: Context,
    step: Step,
    index: Path | None,
    conanfile: Path | None,
    remotes: dict[str, str] | None = None,
) -> None:
    """Put every recipe and its sources into conan's cache.

    `remotes` are the recipe's, with their credentials.
    """
    conan = step.recipe.conan
    assert conan
    cache = ConanCache(context, step)
    if cache.fetched.exists():
        return
    subject = call.subject(conan)
    with cache.transaction(), context.store.scratch() as home:
        if cache.fetched.exists():
            return
        conan_call = ConanCall(
            home=home,
            seen_home=home,
            cache=cache.folder,
            conan=replace(conan, remotes=remotes or conan.remotes),
            platform=step.platform,
            conanfile=conanfile,
            build_type=call.build_type(step.recipe),
            lock=step.conan_lock,
            offline=context.offline,
        )
        # A bundle of 0.1.0 has no lock if all of its packages came from the index.
        if step.conan_lock and not context.offline:
            conan_call.connect(index)
        else:
            conan_call.set_remotes(index)
        try:
            with context.reporter.task(f"fetch {subject}"):
                _, *packages = conan_call.nodes(conan_call.ask("graph", "info", "--format=json"))
                for package in packages:
                    _download(context, step, cache, package)
                conan_call.ask("graph", "info", "--conf:all=tools.build:download_source=True")
        except BuildctlError:
            context.require_network(f"conan's {subject}")
            raise
        cache.commit()
        files.write(cache.fetched, b"")


def listed_downloads(data: object, wanted: Collection[str]) -> Iterator[tuple[list[str], str]]:
    """Yield the addresses and the sha256 of each download in a part of a conandata.yml.

    Where the data branches by version, system or architecture, only `wanted` branches count.
    """
    if isinstance(data, dict) and "url" in data and "sha256" in data:
        addresses = data["url"]
        if isinstance(addresses, str):
            addresses = [addresses]
        yield addresses, data["sha256"].lower()
    elif isinstance(data, dict):
        branches = [value for key, value in data.items() if str(key) in wanted]
        yield from listed_downloads(branches or list(data.values()), wanted)
    elif isinstance(data, list):
        for item in data:
            yield from listed_downloads(item, wanted)


def _download(context: Context, step: Step, cache: ConanCache, package: Node) -> None:
    """Fetch what a package's conandata.yml lists.

    conan knows no mirror://, and would never fetch what a recipe asks for only in build().
    """
    from buildctl.inputs import downloads

    wanted = {package["version"], "Linux", step.platform.os.capitalize()}
    for arch in (step.host, step.platform.arch):
        wanted |= {arch, call.ARCHITECTURES[arch]}
    sources = (package.get("conandata") or {}).get("sources")
    for addresses, sha256 in listed_downloads(sources, wanted):
        path = cache.folder / "sources" / "s" / sha256
        if path.exists():
            continue
        with_backups = user_settings.download_addresses(addresses, sha256)
        try:
            download = downloads.fetch(context, with_backups, sha256)
        except BuildctlError:
            # conan tries again in source(), with the user's login for the backup server.
            if with_backups != addresses:
                continue
            raise
        with files.replacing(path) as partial:
            shutil.copyfile(download, partial)
