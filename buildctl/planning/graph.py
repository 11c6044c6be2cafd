"""This module finds every recipe that a call involves, and resolves each for its platform."""

from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from buildctl.core import host
from buildctl.core.errors import MissingError, UsageError, suggest
from buildctl.core.host import HOST
from buildctl.inputs import lock
from buildctl.inputs.lock import Lock
from buildctl.planning.request import Request
from buildctl.recipe import build_types, catalog, compilers, options, resolving
from buildctl.recipe.platform import Platform
from buildctl.recipe.resolving import RecipeFile, ResolvedRecipe
from buildctl.recipe.text import place_of
from buildctl.store.context import Context

OptionValues = tuple[tuple[str, str], ...]
"""These are the names and values of the options for one bundle."""


class NodeKey(NamedTuple):
    """This names one build of one recipe."""

    file: Path
    platform: str
    options: OptionValues
    lock: Path
    """The lock of the recipe that was asked for pins the compilers of all that it depends on."""
    build_type: str = ""
    compiler: str = ""
    """If this or the build type is empty, the recipe's own is used."""


class Node(Struct, frozen=True):
    """This is one resolved recipe with the builds that it depends on."""

    resolved: ResolvedRecipe
    needs: list[NodeKey]
    tools: dict[str, NodeKey]

    @property
    def dependencies(self) -> list[NodeKey]:
        """Return its needs and its tools."""
        return [*self.needs, *self.tools.values()]


class Graph:
    """This holds the builds that a request asks for, and all that they depend on."""

    def __init__(self, context: Context, request: Request, *, update_lock: bool = False) -> None:
        host.require_build_machine()
        self.nodes: dict[NodeKey, Node] = {}
        """Each node comes after all that it depends on."""
        self.wanted: list[NodeKey] = []
        self.locks: dict[Path, Lock] = {}
        self._update_lock = update_lock
        self._context = context
        self._request = request
        self._recipes: dict[Path, RecipeFile] = {}
        self._platforms: dict[str, Platform] = {}
        self._built_in_compilers: dict[str, dict[str, dict[str, Any]]] = {}
        """For each platform, this has the compiler's settings of any built-in one that it is."""
        self._missing_options: dict[str, str] = {}
        self._sdks_of_unresolved: list[tuple[str, str]] = []

        build_type = build_types.normalise(request.build_type)
        compiler = compilers.normalise(request.compiler)
        for file in catalog.find_recipes(request.recipes, context.project):
            lock_file = lock.find(file, context.project)
            for platform in self._chosen_platforms(self._recipe(file)):
                for values in _combinations(request.options):
                    key = NodeKey(file, platform.name, values, lock_file, build_type, compiler)
                    self.wanted.append(key)
                    self._add(key)
        self._check_options()
        self._check_source_names()

    @property
    def sdks(self) -> list[tuple[str, str]]:
        """Return each SDK that is needed, with a range of versions."""
        needed: list[tuple[str, str]] = []
        for node in self.nodes.values():
            needed += node.resolved.platform.toolchain.sdks.items()
            needed += node.resolved.recipe.sdks.items()
        return needed + self._sdks_of_unresolved

    def platform(self, name: str) -> Platform:
        """Return a platform as it is written, which is read only once."""
        if name not in self._platforms:
            compilers_met = self._built_in_compilers[name] = {}
            project = self._context.project
            self._platforms[name] = catalog.load_platform(name, project, compilers_met.setdefault)
        return self._platforms[name]

    def pinned_platform(self, name: str, lock_file: Path) -> Platform:
        """Return a platform with the compiler that a lock pins, which is mostly today's."""
        platform = self.platform(name)
        pin = self.lock(lock_file).toolchain
        for built_in, settings in self._built_in_compilers[name].items():
            if pin(built_in, settings) != settings:
                return catalog.load_platform(name, self._context.project, pin)
        return platform

    def lock(self, file: Path) -> Lock:
        """Return a lock, which is read only once."""
        if file not in self.locks:
            self.locks[file] = Lock(self._context, file, update=self._update_lock)
        return self.locks[file]

    def _recipe(self, file: Path) -> RecipeFile:
        if file not in self._recipes:
            self._recipes[file] = resolving.load(file)
        return self._recipes[file]

    def _chosen_platforms(self, written: RecipeFile) -> list[Platform]:
        """Return the platforms that are named, or else the one that --arch and --os pick."""
        request = self._request
        arch = None
        if request.arch is not None:
            arch = catalog.architecture(request.arch)
        system = request.os and request.os.lower()
        if system not in (None, *catalog.SYSTEMS):
            raise UsageError(f"unknown system `{request.os}`", remedy="choose from: android, linux")
        listed = written.recipe.platforms
        names = request.platforms or listed or [_default_platform(system, arch)]
        fitting = []
        for platform in map(self.platform, names):
            if arch in (None, platform.arch) and system in (None, platform.os):
                fitting.append(platform)

        asked = " ".join(filter(None, [system, arch]))
        if request.platforms:
            if len(fitting) < len(names):
                raise UsageError(
                    f"--platform names one that is not {asked}", remedy="leave out --arch and --os"
                )
            return fitting
        if not fitting:
            raise UsageError(
                f"{written.recipe.name} is not for {asked}",
                remedy=f"it builds for {', '.join(listed)}",
            )
        for_linux = [platform for platform in fitting if platform.os == "linux"]
        return (for_linux or fitting)[:1]

    def _add(self, top: NodeKey) -> None:
        """Add a node after its dependencies. This does not recurse, so no chain is too long."""
        # A key is taken from the stack twice: to open its node, and after its dependencies.
        stack = [(top, False)]
        open_nodes: dict[NodeKey, Node] = {}
        while stack:
            key, has_dependencies_added = stack.pop()
            if has_dependencies_added:
                self.nodes[key] = self._with_inherited_options(open_nodes.pop(key))
            elif key in open_nodes:
                raise self._cycle_error(list(open_nodes), key)
            elif key not in self.nodes:
                node = self._resolve(key)
                if node:
                    open_nodes[key] = node
                    stack.append((key, True))
                    stack += [(dependency, False) for dependency in reversed(node.dependencies)]

    def _with_inherited_options(self, node: Node) -> Node:
        resolved = node.resolved
        for key in node.dependencies:
            if key in self.nodes:
                resolved = resolved.with_options_of(self.nodes[key].resolved)
        return Node(resolved, node.needs, node.tools)

    def _cycle_error(self, path: list[NodeKey], repeated: NodeKey) -> UsageError:
        cycle = [*path[path.index(repeated) :], repeated]
        names = [self._recipe(key.file).recipe.name for key in cycle]
        return UsageError(
            f"recipes need each other: {' → '.join(names)}", place=place_of(names[-2])
        )

    def _resolve(self, key: NodeKey) -> Node | None:
        """Return the node, or None if an option is missing, which is reported with the others."""
        written = self._recipe(key.file)
        platform = self.pinned_platform(key.platform, key.lock)
        given = dict(key.options)
        self._require_supported(written, platform)
        missing = resolving.missing_options(written, given)
        if missing:
            for name, option in missing.items():
                self._missing_options[name] = options.usage(name, option)
            data = resolving.apply_conditions(written, platform, given, HOST)
            self._sdks_of_unresolved += platform.toolchain.sdks.items()
            self._sdks_of_unresolved += data.get("sdks", {}).items()
            return None
        resolved = resolving.resolve(written, platform, given, HOST)
        resolved = build_types.override(resolved, key.build_type)
        resolved = compilers.choose(resolved, key.compiler)

        def file_of(name: str) -> Path:
            return catalog.find_recipe(name, self._context.project, beside=key.file.parent)

        needs = [key._replace(file=file_of(name)) for name in resolved.recipe.needs]
        tools = {}
        for name, recipe in resolved.recipe.tools.items():
            tools[name] = NodeKey(file_of(recipe), f"linux-{HOST}", key.options, key.lock)
        return Node(resolved, list(dict.fromkeys(needs)), tools)

    def _require_supported(self, written: RecipeFile, platform: Platform) -> None:
        listed = [self.platform(name).name for name in written.recipe.platforms]
        if listed and {platform.name, platform.family, platform.extends}.isdisjoint(listed):
            raise UsageError(
                f"{written.recipe.name} is not for {platform.name}",
                place=place_of(written.recipe.platforms[0]),
                remedy=f"it builds for {', '.join(listed)}",
            )

    def _check_options(self) -> None:
        declared: set[str] = set()
        for written in self._recipes.values():
            declared.update(written.recipe.options)
        options.reject_unknown(self._request.options, declared)
        missing = self._missing_options
        if missing:
            noun = "option" if len(missing) == 1 else "options"
            raise UsageError(
                f"missing {noun}: {', '.join(missing)}",
                detail="\n".join(f"add {usage}" for usage in missing.values()),
                remedy=self._missing_sdks(),
            )

    def _missing_sdks(self) -> str:
        """Name these along with missing options, so that the user learns of all at once."""
        from buildctl.inputs import sdks

        request = self._request
        try:
            sdks.check(self._context, self.sdks, request.sdks, accepted=request.accepted_licenses)
        except MissingError as missing:
            return f"also {missing.brief}\n{missing.detail}"
        return ""

    def _check_source_names(self) -> None:
        known: set[str] = set()
        for node in self.nodes.values():
            known.update(node.resolved.recipe.sources)
        for name in self._request.sources:
            if name not in known:
                raise UsageError(
                    f"--source names `{name}`, which is no source here", remedy=suggest(name, known)
                )


def _default_platform(system: str | None, arch: str | None) -> str:
    if system == "android":
        return f"android-{arch or 'aarch64'}"
    return f"linux-{arch or HOST}"


def _combinations(given: Mapping[str, str | Sequence[str]]) -> list[OptionValues]:
    """Return every way to choose one of the given values for each option."""
    choices = []
    for name, values in sorted(given.items()):
        if isinstance(values, str):
            values = [values]
        choices.append([(name, value) for value in values])
    return list(product(*choices))
