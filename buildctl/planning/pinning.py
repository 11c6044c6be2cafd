"""Pinning turns a resolved recipe into a step: every remote input gets its hash."""

import errno
import os
import re
from collections.abc import Collection, Iterable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from buildctl.core.errors import MissingError
from buildctl.core.host import HOST
from buildctl.inputs import conda, local, lock, terms
from buildctl.inputs.lock import Lock
from buildctl.inputs.supplies import Supplies
from buildctl.planning.graph import Graph, NodeKey
from buildctl.planning.local_inputs import LocalInputs
from buildctl.planning.request import Request
from buildctl.recipe import roles
from buildctl.recipe.model import Recipe, Source
from buildctl.recipe.platform import Platform
from buildctl.recipe.reading import shown
from buildctl.recipe.roles import CondaRole
from buildctl.recipe.step import CondaPackage, Download, PypiFile, SdkPin, Step
from buildctl.recipe.text import place_of
from buildctl.store.context import Context

if TYPE_CHECKING:
    from buildctl.inputs.sdks import Sdk

_READ_ONLY = (errno.EACCES, errno.EPERM, errno.EROFS)


class StepMaker:
    """This pins the recipes of one call, and collects their supplies and new lock entries."""

    def __init__(
        self, context: Context, request: Request, graph: Graph, update_lock: bool | None
    ) -> None:
        self.supplies = Supplies()
        self._context = context
        self._graph = graph
        self._update_lock = update_lock
        self._project_locks: set[Path] = set()
        """These belong to recipes of the user's own."""
        self._sdks: dict[str, Sdk] = {}
        given = {
            name: local.locate(path, context.project) for name, path in request.sources.items()
        }
        # Local paths are looked at before any SDK is, as a wrong call goes before a missing thing.
        self._local = {
            id(node.resolved): LocalInputs(context, node.resolved, given, self.supplies)
            for node in graph.nodes.values()
        }
        if update_lock is None:
            recipes = [each.recipe for each in self._local.values()]
            self._locate_sdks(request, recipes)
            require_accepted_terms(context, recipes, request.accepted_licenses)

    def pin(self, key: NodeKey, needs: list[str], tools: dict[str, str]) -> Step:
        """Return a node's step. `needs` and `tools` hold the ids of its dependencies."""
        resolved = self._graph.nodes[key].resolved
        inputs = self._local[id(resolved)]
        pins = self._graph.lock(lock.find(resolved.file, self._context.project))
        if not inputs.is_built_in:
            self._project_locks.add(pins.path)
        platform = inputs.platform
        sources = dict(inputs.recipe.sources)
        for name, source in sources.items():
            if roles.source(name) not in inputs.by_role:
                sources[name] = self._pin_source(pins, source, resolved.file.parent)
        recipe = replace(inputs.recipe, sources=sources, needs=[], tools={})
        recipe, conan_lock = self._pin_conan(pins, recipe, inputs)
        packages = self._pin_tools(key.lock, platform) | _pin_packages(pins, recipe, platform)
        step = Step(
            recipe=recipe,
            platform=platform,
            options=resolved.options,
            variant=resolved.variant,
            stages=list(recipe.cmake.stages),
            host=HOST,
            local=inputs.by_role,
            private_environment=inputs.private_environment,
            conda=packages,
            pypi=_pin_wheels(pins, recipe, packages),
            sdks=self._sdk_pins([*platform.toolchain.sdks, *recipe.sdks]),
            conan_lock=conan_lock,
            needs=needs,
            tools=tools,
            versions=_tool_versions(recipe),
        )
        self._graph.lock(key.lock).record_versions(step.versions)
        if recipe.may_download:
            return replace(step, downloads=self._known_downloads(pins, step))
        return step

    def save(self) -> None:
        """Write what was looked up to the lock files."""
        for pins in self._graph.locks.values():
            pins.save(always=self._update_lock is not None)

    def save_defaults(self) -> None:
        """Write buildctl's own pins to the lock files. A built-in recipe alone starts none."""
        for path, pins in self._graph.locks.items():
            if not (path in self._project_locks or path.exists()):
                continue
            try:
                pins.save_defaults()
            except OSError as error:
                if error.errno not in _READ_ONLY or self._update_lock is not None:
                    raise
                self._context.reporter.warn(
                    f"cannot write {shown(path)}, so another buildctl may build this with"
                    " another compiler; run `buildctl lock` in a checkout that can be written to"
                )

    def _locate_sdks(self, request: Request, recipes: list[Recipe]) -> None:
        if not (self._graph.sdks or request.sdks):
            return
        from buildctl.inputs import sdks

        sources = {name for recipe in recipes for name in recipe.sources}
        sources -= {name for name, _ in self._graph.sdks}
        accepted = [name for name in request.accepted_licenses if name not in sources]
        locate = request.locate_sdks or sdks.locate
        self._sdks = locate(self._context, self._graph.sdks, request.sdks, accepted=accepted)
        for sdk in self._sdks.values():
            self.supplies.sdks[sdk.pin.digest] = sdk

    def _sdk_pins(self, names: list[str]) -> dict[str, SdkPin]:
        return {name: self._sdks[name].pin for name in names if name in self._sdks}

    def _pin_source(self, pins: Lock, source: Source, folder: Path) -> Source:
        from buildctl.inputs import sources

        return sources.pin(pins, source, folder, self.supplies)

    def _known_downloads(self, pins: Lock, step: Step) -> list[Download]:
        """Return the pins that earlier builds have learnt, and that the recipe still allows."""
        from buildctl.inputs.project_downloads import addresses

        recipe = step.recipe
        addresses.check_patterns(recipe.downloads)
        if self._update_lock:
            pins.set_downloads(recipe.name, {})
        known = pins.downloads(recipe.name).get(step.configuration, [])
        if recipe.has_prefetch:
            return [each for each in known if addresses.is_remote(each.url)]
        return [each for each in known if addresses.matches(each.url, recipe.downloads)]

    def _pin_conan(
        self, pins: Lock, recipe: Recipe, inputs: LocalInputs
    ) -> tuple[Recipe, dict[str, Any]]:
        if not recipe.conan:
            return recipe, {}
        from buildctl.inputs.conan import pinning as conan

        index = inputs.path(roles.CONAN_INDEX)
        conanfile = inputs.path(roles.CONANFILE)
        locked = conan.pin(pins, recipe.conan, inputs.platform, index, conanfile)
        remotes = {name: self.supplies.publish(url) for name, url in recipe.conan.remotes.items()}
        return replace(recipe, conan=replace(recipe.conan, remotes=remotes)), locked

    def _pin_tools(
        self, lock_file: Path, platform: Platform
    ) -> dict[CondaRole, list[CondaPackage]]:
        host = self._graph.pinned_platform(f"linux-{HOST}", lock_file)
        wanted = {
            CondaRole.TOOLCHAIN: platform.toolchain.conda,
            CondaRole.CLANG: platform.toolchain.clang.conda,
            CondaRole.TOOLS: list(conda.TOOLS),
            CondaRole.HOST: host.toolchain.conda,
        }
        if platform.family == "linux-aarch64" and platform.arch != HOST:
            wanted[CondaRole.EMULATOR] = list(conda.emulator_specs(platform.arch))
        pins = self._graph.lock(lock_file)
        return {role: conda.pin(pins, specs) for role, specs in wanted.items() if specs}


def require_accepted_terms(
    context: Context, recipes: Iterable[Recipe], accepted: Collection[str]
) -> None:
    """Refuse to go on while a source has licence terms that the user has not accepted."""
    for recipe in recipes:
        for name, source in recipe.sources.items():
            if not terms.is_accepted(context, name, source.terms, accepted):
                raise MissingError(
                    f"the source `{name}` has licence terms that you must accept first",
                    place=place_of(source.terms),
                    remedy=terms.advice(name, source.terms),
                )
            terms.remember(context, name, source.terms)


def _pin_packages(
    pins: Lock, recipe: Recipe, platform: Platform
) -> dict[CondaRole, list[CondaPackage]]:
    if recipe.wheel:
        from buildctl.inputs import python

        return python.pin(pins, recipe.wheel, platform, recipe.packages.conda)
    if recipe.packages.conda_specs:
        return {CondaRole.PACKAGES: conda.pin(pins, recipe.packages.conda_specs)}
    return {}


def _pin_wheels(
    pins: Lock, recipe: Recipe, packages: dict[CondaRole, list[CondaPackage]]
) -> list[PypiFile]:
    if not recipe.packages.pypi:
        return []
    from buildctl.inputs import pypi

    names = "\n".join(package.file for package in packages[CondaRole.PACKAGES])
    python = re.findall(r"/python-(\d+\.\d+)\.", names)[0]
    return [pypi.pin_wheel(pins, each, python, HOST) for each in recipe.packages.pypi]


def _tool_versions(recipe: Recipe) -> dict[str, str]:
    names = ["cmake", "ninja", "zstandard"]
    if recipe.conan:
        names.append("conan")
    if recipe.wheel:
        names += ["auditwheel", "scikit_build_core"]
    return {name: installed_version(name) for name in names}


@cache
def installed_version(package: str) -> str:
    """Return the version of one of buildctl's own dependencies."""
    # importlib.metadata would add a fifth to the time of a call that has nothing to do.
    spec = find_spec(package)
    assert spec and spec.origin
    beside = os.listdir(Path(spec.origin).parent.parent)  # noqa: PTH208
    records = [name for name in beside if name.startswith(f"{package}-")]
    newest = max(name for name in records if name.endswith(".dist-info"))
    return newest.removesuffix(".dist-info").partition("-")[2]
