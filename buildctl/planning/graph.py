"""From a call's arguments to every recipe that it involves, each resolved for its platform and options."""

from collections.abc import Iterator
from functools import reduce
from itertools import product
from pathlib import Path

from msgspec import Struct

from buildctl.core.errors import MissingError, UsageError, suggest
from buildctl.planning.request import HOST, Request
from buildctl.recipe import catalog, options, resolving
from buildctl.recipe.platform import Platform
from buildctl.recipe.resolving import Loaded, Resolved
from buildctl.recipe.text import place_of
from buildctl.store.context import Context

Key = tuple[Path, str, tuple[tuple[str, str], ...]]
"""A recipe's file, a platform's name, and the options of the call."""


class Node(Struct, frozen=True):
    resolved: Resolved
    needs: list[Key]
    tools: dict[str, Key]

    @property
    def dependencies(self) -> list[Key]:
        return [*self.needs, *self.tools.values()]


class Graph:
    def __init__(self, context: Context, request: Request) -> None:
        self.context, self.request = context, request
        self.nodes: dict[Key, Node] = {}
        """Each comes after all that it depends on."""
        self.wanted: list[Key] = []
        self._recipes: dict[Path, Loaded] = {}
        self._platforms: dict[str, Platform] = {}
        self._unset: dict[str, str] = {}
        self._unset_sdks: list[tuple[str, str]] = []
        choices = {
            name: [each] if isinstance(each, str) else each
            for name, each in sorted(request.options.items())
        }
        for loaded in map(self._recipe, catalog.find_recipes(request.recipes, context.project)):
            for platform, values in product(
                self._chosen_platforms(loaded), product(*choices.values())
            ):
                self.wanted.append(
                    (loaded.file, platform.name, tuple(zip(choices, values, strict=True)))
                )
                self._add(self.wanted[-1])
        options.reject_unknown(
            request.options,
            {name for each in self._recipes.values() for name in each.recipe.options},
        )
        self._require_options()
        sources = {name for node in self.nodes.values() for name in node.resolved.recipe.sources}
        for name in request.sources.keys() - sources:
            raise UsageError(
                f"--source names `{name}`, which is no source here", remedy=suggest(name, sources)
            )

    @property
    def sdks(self) -> list[tuple[str, str]]:
        """Each SDK that is needed, with a range of versions."""
        ranges = (
            each
            for n in self.nodes.values()
            for each in (n.resolved.platform.toolchain.sdks, n.resolved.recipe.sdks)
        )
        return [*(pair for each in ranges for pair in each.items()), *self._unset_sdks]

    def platform(self, name: str) -> Platform:
        if name not in self._platforms:
            self._platforms[name] = catalog.load_platform(name, self.context.project)
        return self._platforms[name]

    def _recipe(self, file: Path) -> Loaded:
        if file not in self._recipes:
            self._recipes[file] = resolving.load(file)
        return self._recipes[file]

    def _chosen_platforms(self, loaded: Loaded) -> list[Platform]:
        request, listed = self.request, loaded.recipe.platforms
        arch = None if request.arch is None else catalog.architecture(request.arch)
        system = request.os and request.os.lower()
        if system not in (None, "linux", "android"):
            raise UsageError(f"unknown system `{request.os}`", remedy="choose from: android, linux")
        names = (
            request.platforms
            or listed
            or [f"{system or 'linux'}-{arch or (HOST if system != 'android' else 'aarch64')}"]
        )
        fitting = [
            p
            for p in map(self.platform, names)
            if arch in (None, p.arch) and system in (None, p.os)
        ]
        asked = " ".join(filter(None, [system, arch]))
        if request.platforms:
            if len(fitting) < len(names):
                raise UsageError(
                    f"--platform names one that is not {asked}", remedy="leave out --arch and --os"
                )
            return fitting
        if not fitting:
            raise UsageError(
                f"{loaded.recipe.name} is not for {asked}",
                remedy=f"it builds for {', '.join(listed)}",
            )
        return [min(fitting, key=lambda platform: platform.os != "linux")]

    def _add(self, top: Key) -> None:
        # With a stack of its own, so that no chain of recipes is too long.
        path: dict[Key, tuple[Node, Iterator[Key]]] = {}
        key: Key | None = top
        while key or path:
            if key in path:
                names = [
                    self._recipes[file].recipe.name
                    for file, _, _ in [*list(path)[list(path).index(key) :], key]
                ]
                raise UsageError(
                    f"recipes need each other: {' → '.join(names)}", place=place_of(names[-2])
                )
            if key and key not in self.nodes and (node := self._resolve(key)):
                path[key] = (node, iter(node.dependencies))
            key = next(path[next(reversed(path))][1], None) if path else None
            if path and key is None:
                done, (node, _) = path.popitem()
                below = (
                    self.nodes[each].resolved for each in node.dependencies if each in self.nodes
                )
                self.nodes[done] = Node(
                    reduce(Resolved.inheriting, below, node.resolved), node.needs, node.tools
                )

    def _resolve(self, key: Key) -> Node | None:
        loaded, platform, given = self._recipes[key[0]], self.platform(key[1]), dict(key[2])
        listed = [self.platform(name).name for name in loaded.recipe.platforms]
        if listed and not {platform.name, platform.family, platform.extends} & set(listed):
            raise UsageError(
                f"{loaded.recipe.name} is not for {platform.name}",
                place=place_of(loaded.recipe.platforms[0]),
                remedy=f"it builds for {', '.join(listed)}",
            )
        if missing := resolving.missing_options(loaded, given):
            self._unset |= {name: options.ask_for(name, option) for name, option in missing.items()}
            sdks = resolving.applied(loaded, platform, given, HOST).get("sdks", {})
            self._unset_sdks += [*platform.toolchain.sdks.items(), *sdks.items()]
            return None
        resolved = resolving.resolve(loaded, platform, given, HOST)

        def key_of(name: str, platform: str) -> Key:
            return (
                self._recipe(catalog.find_recipe(name, self.context.project, key[0].parent)).file,
                platform,
                key[2],
            )

        needs = list(dict.fromkeys(key_of(name, platform.name) for name in resolved.recipe.needs))
        return Node(
            resolved,
            needs,
            {name: key_of(tool, f"linux-{HOST}") for name, tool in resolved.recipe.tools.items()},
        )

    def _require_options(self) -> None:
        """Missing SDKs are named in the same breath, so that nobody has to come back for the next complaint."""
        if not self._unset:
            return
        from buildctl.inputs import sdks

        also = ""
        try:
            sdks.check(
                self.context, self.sdks, self.request.sdks, accepted=self.request.accepted_licenses
            )
        except MissingError as missing:
            also = f"also {missing.brief}\n{missing.detail}"
        raise UsageError(
            f"missing {'option' if len(self._unset) == 1 else 'options'}: {', '.join(self._unset)}",
            detail="\n".join(f"add {wanted}" for wanted in self._unset.values()),
            remedy=also,
        )
