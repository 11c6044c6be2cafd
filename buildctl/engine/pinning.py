"""From a resolved recipe to a step: every remote input gets its hash, and every local one loses its path."""

import os
import re
from functools import cache
from glob import glob
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from buildctl.core.errors import UsageError
from buildctl.engine.graph import HOST, Graph, Request
from buildctl.inputs import conda, local, lock, trees
from buildctl.inputs.lock import Lock
from buildctl.inputs.supplies import Supplies
from buildctl.inputs.trees import Tree
from buildctl.recipe.model import Recipe, Source
from buildctl.recipe.platform import Platform
from buildctl.recipe.resolving import Resolved
from buildctl.recipe.step import CondaPackage, Local, PypiFile, Step
from buildctl.recipe.text import place_of, placed
from buildctl.store.context import Context

_REMOTE = {
    "url": "",
    "mirrors": [],
    "pypi": "",
    "file": "",
    "sha256": "",
    "git": "",
    "tag": "",
    "commit": "",
}


class Pinner:
    def __init__(
        self, context: Context, request: Request, graph: Graph, update_lock: bool | None
    ) -> None:
        self.context, self.graph, self.update_lock = context, graph, update_lock
        self.supplies = Supplies()
        self._locks: dict[Path, Lock] = {}
        self._scanned: dict[Path, Tree] = {}
        self._toolchains: dict[str, tuple[dict[str, Any], dict[str, Local]]] = {}
        # Local paths are looked at before any SDK is, because a wrong call goes before a missing thing.
        self._given = {
            name: local.locate(path, context.project) for name, path in request.sources.items()
        }
        for resolved in (node.resolved for node in graph.nodes.values()):
            for name, source in resolved.recipe.sources.items():
                for path in filter(
                    None, ["" if name in self._given else source.path, *source.patches]
                ):
                    local.locate(path, resolved.file.parent)
        self._sdks = {}
        if update_lock is None and (graph.sdks or request.sdks):
            from buildctl.inputs import sdks

            locate = request.locate_sdks or sdks.locate
            self._sdks = locate(
                context, graph.sdks, request.sdks, accepted=request.accepted_licenses
            )
            self.supplies.sdks.update({sdk.pin.digest: sdk for sdk in self._sdks.values()})

    def pin(self, resolved: Resolved, needs: list[str], tools: dict[str, str]) -> Step:
        recipe, folder, pins = resolved.recipe, resolved.file.parent, self._lock(resolved.file)
        platform, roles = self._platform(resolved.platform)
        recipe = replace(
            recipe,
            sources={
                name: self._source(name, each, folder, pins, roles)
                for name, each in recipe.sources.items()
            },
            bundle={
                to: self._origin(origin, folder, roles)
                for to, origin in sorted(recipe.bundle.items())
            },
            needs=[],
            tools={},
        )
        recipe, conan_lock = self._conan(recipe, platform, folder, pins, roles)
        packages = self._conda(recipe, platform, pins)
        used = ["cmake", "ninja", "zstandard", *(["conan"] if recipe.conan else [])]
        return Step(
            recipe=recipe,
            platform=platform,
            options=resolved.options,
            variant=resolved.variant,
            stages=list(recipe.cmake.stages),
            host=HOST,
            local=roles,
            conda=packages,
            pypi=_wheels(pins, recipe.packages.pypi, packages["packages"])
            if recipe.packages.pypi
            else [],
            sdks={
                name: self._sdks[name].pin
                for name in [*platform.toolchain.sdks, *recipe.sdks]
                if self._sdks
            },
            conan_lock=conan_lock,
            needs=needs,
            tools=tools,
            versions={
                name: installed_version(name)
                for name in used + (["auditwheel", "scikit_build_core"] if recipe.wheel else [])
            },
        )

    def save(self) -> None:
        for pins in self._locks.values():
            pins.save(always=self.update_lock is not None)

    def _lock(self, recipe: Path) -> Lock:
        if (path := lock.find(recipe, self.context.project)) not in self._locks:
            self._locks[path] = Lock(self.context, path, update=bool(self.update_lock))
        return self._locks[path]

    def _scan(self, given: str | Path, beside: Path) -> Tree:
        if (path := beside / given) not in self._scanned:
            self._scanned[path] = local.scan(self.context, given, beside)
        return self._scanned[path]

    def _supply(self, tree: Tree, *, carry: bool) -> Local:
        self.supplies.trees[tree.digest] = tree
        return Local(
            kind="file" if tree.is_file else "folder",
            digest=tree.digest,
            name=tree.root.name if tree.is_file else "",
            executable=tree.entries.get("", "").startswith("x"),
            carried=carry and local.may_be_carried(tree),
        )

    def _source(
        self, name: str, source: Source, folder: Path, pins: Lock, roles: dict[str, Local]
    ) -> Source:
        for number, patch in enumerate(source.patches):
            roles[f"patches.{name}.{number}"] = self._supply(self._scan(patch, folder), carry=True)
            if roles[f"patches.{name}.{number}"].kind != "file":
                raise UsageError(
                    f"the patch {patch} is a folder", place=place_of(patch), remedy="list its files"
                )
        source = replace(source, patches=list(map(_file_name, source.patches)))
        if name not in self._given and not source.path:
            from buildctl.inputs import sources

            return sources.pin(pins, source, folder, self.supplies)
        tree = self._scan(self._given.get(name, source.path), folder)
        is_the_recipes = name not in self._given and tree.root.is_relative_to(folder)
        roles[f"sources.{name}"] = self._supply(
            tree, carry=is_the_recipes and not source.private and not tree.outside
        )
        version = "" if name in self._given else source.version
        return replace(source, path="", submodules=None, version=version, **_REMOTE)

    def _origin(self, origin: str, folder: Path, roles: dict[str, Local]) -> str:
        """A plain path under `bundle` is a file or folder beside the recipe."""
        if origin.startswith("$("):
            return origin
        role = f"files.{sum(role.startswith('files.') for role in roles)}"
        tree = self._scan(origin, folder)
        roles[role] = self._supply(tree, carry=True)
        return placed(f"$({role})", place_of(origin))

    def _conan(
        self, recipe: Recipe, platform: Platform, folder: Path, pins: Lock, roles: dict[str, Local]
    ) -> tuple[Recipe, dict[str, Any]]:
        if not (wanted := recipe.conan):
            return recipe, {}
        from buildctl.builders import conan

        paths: dict[str, Path] = {}
        for field, given in (("index", wanted.index), ("conanfile", wanted.conanfile)):
            if given:
                tree = self._scan(given, folder)
                roles[f"conan.{field}"], paths[field] = self._supply(tree, carry=True), tree.root
        locked = conan.pin(pins, wanted, platform, paths.get("index"), paths.get("conanfile"))
        remotes = {name: self.supplies.publish(url) for name, url in wanted.remotes.items()}
        public = replace(
            wanted,
            index=_file_name(wanted.index),
            conanfile=_file_name(wanted.conanfile),
            remotes=remotes,
        )
        return replace(recipe, conan=public), locked

    def _conda(
        self, recipe: Recipe, platform: Platform, pins: Lock
    ) -> dict[str, list[CondaPackage]]:
        is_emulated = platform.family == "linux-aarch64" and platform.arch != HOST
        wanted = {
            "toolchain": platform.toolchain.conda,
            "tools": conda.TOOLS,
            "packages": () if recipe.wheel else recipe.packages.conda_specs,
            "host": self.graph.platform(f"linux-{HOST}").toolchain.conda,
            "emulator": conda.emulator_specs(platform.arch) if is_emulated else (),
        }
        packages = {role: conda.pin(pins, each) for role, each in wanted.items() if each}
        if recipe.wheel:
            from buildctl.builders import wheel

            packages |= wheel.pin_python(pins, recipe.wheel, platform, recipe.packages.conda)
        return packages

    def _platform(self, platform: Platform) -> tuple[Platform, dict[str, Local]]:
        if platform.name not in self._toolchains:
            self._toolchains[platform.name] = self._toolchain(platform)
        fields, roles = self._toolchains[platform.name]
        return replace(platform, toolchain=replace(platform.toolchain, **fields)), dict(roles)

    def _toolchain(self, platform: Platform) -> tuple[dict[str, Any], dict[str, Local]]:
        toolchain, file = platform.toolchain, platform.toolchain.file
        roles: dict[str, Local] = {}
        if not (file.startswith("$(") or Path(file).is_file()):
            raise UsageError(
                f"the platform {platform.name} has no toolchain file{file and f' at {file}'}",
                place=place_of(file) or place_of(platform.name),
                remedy="set `toolchain.file`, or `extends` to a platform that has one",
            )
        for pattern in toolchain.folders:
            if not (paths := sorted(glob(pattern))):  # noqa: PTH207
                raise UsageError(
                    f"there is nothing at {pattern}",
                    place=place_of(pattern),
                    remedy="check the path",
                )
            for path in map(Path, paths):
                tree, role = trees.scan(self.context, path), f"folders.{len(roles)}"
                # A program goes on PATH under the name that was given, which is often a link's.
                roles[role] = replace(
                    self._supply(tree, carry=False), name=path.name if tree.is_file else ""
                )
                if not file.startswith("$(") and (real := Path(file).resolve()).is_relative_to(
                    tree.root
                ):
                    file = f"$({role})/{real.relative_to(tree.root)}"
        if not file.startswith("$("):
            roles["toolchain"] = self._supply(self._toolchain_files(Path(file)), carry=True)
            file = Path(file).name
        return {"file": file, "folders": []}, roles

    def _toolchain_files(self, file: Path) -> Tree:
        """The file, and the CMake files beside it that it names, at any remove."""
        named = [file]
        for each in named:
            text = each.read_text(errors="replace")
            beside = sorted(path for path in file.parent.glob("*.cmake") if path not in named)
            named += [
                path for path in beside if re.search(rf"(?<![\w.-]){re.escape(path.name)}", text)
            ]
        scans = {path.name: trees.scan(self.context, path) for path in named}
        entries = {name: f"f:{tree.digest}" for name, tree in scans.items()}
        return replace(
            scans[file.name],
            root=file.parent,
            entries=entries,
            size=sum(t.size for t in scans.values()),
        )


def _wheels(pins: Lock, wanted: list[str], packages: list[CondaPackage]) -> list[PypiFile]:
    from buildctl.inputs import pypi

    python = next(
        found[1] for each in packages if (found := re.match(r".*/python-(\d+\.\d+)\.", each.file))
    )
    return [pypi.pin_wheel(pins, each, python, HOST) for each in wanted]


@cache
def installed_version(package: str) -> str:
    # importlib.metadata would add a fifth to the time of a call that has nothing to do.
    spec = find_spec(package)
    assert spec and spec.origin
    beside = os.listdir(Path(spec.origin).parent.parent)  # noqa: PTH208
    record = max(
        name for name in beside if name.startswith(f"{package}-") and name.endswith(".dist-info")
    )
    return record.removesuffix(".dist-info").partition("-")[2]


def _file_name(path: str) -> str:
    return placed(Path(path).name, place_of(path))
