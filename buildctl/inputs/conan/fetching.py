"""C and C++ dependencies from conan: pinned while planning, downloaded beside the toolchain, built with no network."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from buildctl.core import digests, files
from buildctl.core.errors import UsageError
from buildctl.inputs import local
from buildctl.inputs.conan import index as conan_index
from buildctl.inputs.conan.cache import ConanCache
from buildctl.inputs.conan.call import ARCHITECTURES, ConanCall, build_type, settings
from buildctl.inputs.lock import Lock
from buildctl.recipe.model import Conan
from buildctl.recipe.platform import Platform
from buildctl.recipe.step import Step
from buildctl.recipe.text import place_of
from buildctl.store.context import Context


def pin(
    lock: Lock, conan: Conan, platform: Platform, index: Path | None, conanfile: Path | None
) -> dict[str, Any]:
    """conan's lockfile. It is empty where the index's own digest settles every revision."""
    _check(conan, index)
    machines = [settings(platform), os.uname().machine]
    if conan_index.self_contained(index, conan.requires):
        return {}

    def resolve() -> dict[str, Any]:
        # An empty cache, or conan would answer with the revisions that this machine happens to have.
        with lock.context.store.scratch() as home:
            call = ConanCall(home, home, home, conan, platform, conanfile)
            call.connect(index)
            call.nodes(
                call.ask("graph", "info", "--format=json", f"--lockfile-out={home / 'new.lock'}")
            )
            locked: dict[str, Any] = json.loads((home / "new.lock").read_bytes())
        for kind, references in locked.items():
            if kind.endswith("requires"):
                locked[kind] = [reference.partition("%")[0] for reference in references]
        return locked

    details = [
        machines,
        conan.options,
        index and local.scan(lock.context, index, index).digest,
        conanfile and digests.of_file(conanfile),
    ]
    return lock.pin(
        "conan", f"{_asked(conan)} for {platform.family} ({digests.of_data(details)[:12]})", resolve
    )


def fetch(
    context: Context,
    step: Step,
    index: Path | None,
    conanfile: Path | None,
    remotes: dict[str, str] | None = None,
) -> None:
    """Put every recipe and its sources into the cache. `remotes` are the recipe's, with their credentials."""
    conan = step.recipe.conan
    assert conan
    cache = ConanCache(context, step)
    if not step.conan_lock:
        # The build reads these recipes from the index itself, which saves a run of conan.
        for sources, version in conan_index.self_contained(index, conan.requires):
            _download(context, step, cache, sources, version)
        return
    if cache.fetched.exists():
        return
    with cache.transaction(), context.store.scratch() as home:
        if cache.fetched.exists():
            return
        context.require_network(f"conan's {_asked(conan)}")
        conan = replace(conan, remotes=remotes or conan.remotes)
        call = ConanCall(
            home,
            home,
            cache.folder,
            conan,
            step.platform,
            conanfile,
            build_type(step.recipe),
            step.conan_lock,
        )
        call.connect(index)
        with context.reporter.task(f"fetch {_asked(conan)}"):
            _, *nodes = call.nodes(call.ask("graph", "info", "--format=json"))
            for node in nodes:
                _download(
                    context,
                    step,
                    cache,
                    (node.get("conandata") or {}).get("sources"),
                    node["version"],
                )
            call.ask("graph", "info", "--conf:all=tools.build:download_source=True")
        cache.commit()
        files.write(cache.fetched, b"")


def _download(
    context: Context, step: Step, cache: ConanCache, sources: object, version: str
) -> None:
    """conan's own downloader knows no mirror://, and would never fetch what a recipe asks for only in build()."""
    from buildctl.inputs import downloads

    machines = {
        name for arch in (step.host, step.platform.arch) for name in (arch, ARCHITECTURES[arch])
    }
    wanted = {version, "Linux", step.platform.os.capitalize(), *machines}
    for addresses, sha256 in conan_index.downloads(sources, wanted):
        if not (path := cache.folder / "sources" / "s" / sha256).exists():
            with files.replacing(path) as partial:
                shutil.copyfile(downloads.fetch(context, addresses, sha256), partial)


def _asked(conan: Conan) -> str:
    return ", ".join(conan.requires) or Path(conan.conanfile).name


def _check(conan: Conan, index: Path | None) -> None:
    if bool(conan.requires) == bool(conan.conanfile):
        raise UsageError(
            "`conan` needs either `requires` or `conanfile`",
            place=place_of(conan.conanfile or conan.index),
            remedy="list the references in one of the two",
        )
    if index and not (index / "recipes").is_dir():
        raise UsageError(
            f"the conan index {conan.index} has no `recipes` folder",
            place=place_of(conan.index),
            remedy="lay it out as conan-center-index is: recipes/NAME/config.yml and recipes/NAME/all/conanfile.py",
        )
