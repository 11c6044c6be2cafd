"""This module asks conan which revision of each recipe a build is to use."""

import json
import os
from pathlib import Path
from typing import Any

from buildctl.core import digests, documents, files
from buildctl.core.errors import UsageError
from buildctl.inputs import local
from buildctl.inputs.conan import call
from buildctl.inputs.conan.call import ConanCall
from buildctl.inputs.lock import Lock
from buildctl.recipe.model import Conan
from buildctl.recipe.platform import Platform
from buildctl.recipe.text import place_of

Lockfile = dict[str, Any]


def pin(
    lock: Lock, conan: Conan, platform: Platform, index: Path | None, conanfile: Path | None
) -> Lockfile:
    """Return conan's lockfile for a request.

    If the index has every recipe, its content settles the answer, so buildctl.lock needs no pin.
    """
    _check(conan, index)
    store = lock.context.store
    details = [
        [call.settings(platform), os.uname().machine],
        conan.options,
        index and local.scan(lock.context, index, index).digest,
        conanfile and digests.of_file(conanfile),
    ]
    request = f"{call.subject(conan)} for {platform.family} ({digests.of_data(details)[:12]})"

    def resolve(*, with_servers: bool) -> Lockfile:
        # With a cache that is not empty, conan would answer with the revisions that it has.
        with store.scratch() as home:
            conan_call = ConanCall(home, home, home, conan, platform, conanfile)
            if with_servers:
                conan_call.connect(index)
            else:
                conan_call.set_remotes(index)
            return _resolve(conan_call)

    def ask_index(answer: Path) -> None:
        try:
            locked = resolve(with_servers=False)
        except UsageError:
            locked = {}
        files.write(answer, documents.compact(locked))

    if index:
        name = f"conan-{digests.of_data([request, details])}.json"
        from_index = _read(store.ensure("index", name, ask_index, _is_readable))
        if from_index:
            return from_index
    return lock.pin("conan", request, lambda: resolve(with_servers=True))


def _resolve(conan_call: ConanCall) -> Lockfile:
    file = conan_call.home / "new.lock"
    graph = conan_call.ask("graph", "info", "--format=json", f"--lockfile-out={file}")
    conan_call.nodes(graph)
    locked = _read(file)
    for kind, references in locked.items():
        if kind.endswith("requires"):
            # What follows the % is the time at which this machine first saw the revision.
            locked[kind] = [reference.partition("%")[0] for reference in references]
    return locked


def _read(file: Path) -> Lockfile:
    return dict(json.loads(file.read_bytes()))


def _is_readable(file: Path) -> bool:
    try:
        _read(file)
    except ValueError:
        return False
    return True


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
            remedy="lay it out as conan-center-index is:"
            " recipes/NAME/config.yml and recipes/NAME/all/conanfile.py",
        )
