"""This module finds a recipe's local inputs, and decides which of them a bundle may carry.

Nothing of the user's is carried unless the recipe marks it. What comes with buildctl is public.
"""

import os
import re
from collections.abc import Mapping
from glob import glob
from pathlib import Path

from msgspec.structs import replace

from buildctl.core.errors import UsageError
from buildctl.core.files import BUILT_IN
from buildctl.inputs import local, trees
from buildctl.inputs.supplies import Supplies
from buildctl.inputs.trees import EntryKind, Tree, TreeEntry
from buildctl.recipe import roles
from buildctl.recipe.model import Conan, Contained, Recipe, Source
from buildctl.recipe.platform import Platform
from buildctl.recipe.resolving import ResolvedRecipe
from buildctl.recipe.roles import Role
from buildctl.recipe.step import LocalInput
from buildctl.recipe.text import place_of, with_place
from buildctl.store.context import Context


class LocalInputs:
    """This takes the paths and private values out of one recipe, and into the supplies."""

    def __init__(
        self,
        context: Context,
        resolved: ResolvedRecipe,
        given: Mapping[str, Path],
        supplies: Supplies,
    ) -> None:
        self._context = context
        self._supplies = supplies
        self._given = given
        self._file = resolved.file
        self._folder = resolved.file.parent
        self._is_marked = not resolved.recipe.private
        self.is_built_in = self._has_built_in_twin()
        self.by_role: dict[Role, LocalInput] = {}
        self.private_environment: dict[str, str] = {}
        self.platform = self._take_toolchain(resolved.platform)
        self.recipe = self._take_recipe(resolved.recipe)

    def path(self, role: Role) -> Path | None:
        """Return where the input with this role is, if the recipe has one."""
        if role not in self.by_role:
            return None
        return self._supplies.trees[self.by_role[role].digest].root

    @property
    def _is_public(self) -> bool:
        return self._is_marked or self.is_built_in

    def _has_built_in_twin(self) -> bool:
        """Compare by content, since a clone of buildctl has the built-in recipes in ./recipes."""
        twin = BUILT_IN / "recipes" / self._folder.name
        if twin == self._folder:
            return True
        if not twin.is_dir():
            return False
        return self._scan(self._folder).digest == self._scan(twin).digest

    def _take_recipe(self, recipe: Recipe) -> Recipe:
        sources = {name: self._take_source(name, each) for name, each in recipe.sources.items()}
        bundle = {}
        for destination, origin in sorted(recipe.bundle.items()):
            bundle[destination] = self._take_bundled_file(origin)
        recipe = replace(recipe, sources=sources, bundle=bundle)
        if recipe.conan:
            recipe = replace(recipe, conan=self._take_conan(recipe.conan))
        if self._is_public:
            return recipe
        for name, value in recipe.environment.items():
            self.private_environment[name] = self._supplies.conceal(value)
        return replace(recipe, environment={})

    def _take_source(self, name: str, source: Source) -> Source:
        is_public = self._is_public
        if source.private is not None:
            is_public = not source.private
        for number, patch in enumerate(source.patches):
            tree = self._scan(patch)
            if not tree.is_file:
                raise UsageError(
                    f"the patch {patch} is a folder", place=place_of(patch), remedy="list its files"
                )
            self._add(roles.patch(name, number), tree, carried=is_public)
        source = replace(source, patches=[_file_name(patch) for patch in source.patches])

        if name in self._given:
            # The recipe's mark is about the source that this one replaces.
            is_public = False
            source = _replaced(source, self._given[name])
        if not source.path:
            return source
        tree = local.scan(
            self._context, source.path, self._folder, include=source.include, recipe_file=self._file
        )
        if is_public:
            _require_portable_links(tree, source.path)
        self._add(roles.source(name), tree, carried=is_public)
        remote_fields = dict.fromkeys(("url", "pypi", "file", "sha256", "git", "tag", "commit"), "")
        return replace(source, path="", include=[], mirrors=[], submodules=None, **remote_fields)

    def _take_bundled_file(self, origin: str) -> str:
        """A plain path under `bundle` is a file or folder beside the recipe."""
        if origin.startswith("$("):
            return origin
        role = roles.bundled_file(sum(map(roles.is_bundled_file, self.by_role)))
        self._add(role, self._scan(origin), carried=self._is_public)
        return with_place(f"$({role})", place_of(origin))

    def _take_conan(self, conan: Conan) -> Conan:
        for role, path in ((roles.CONAN_INDEX, conan.index), (roles.CONANFILE, conan.conanfile)):
            if path:
                self._add(role, self._scan(path), carried=self._is_public)
        return replace(conan, index=_file_name(conan.index), conanfile=_file_name(conan.conanfile))

    def _take_toolchain(self, platform: Platform) -> Platform:
        file = platform.toolchain.file
        if not (file.startswith("$(") or Path(file).is_file()):
            raise UsageError(
                f"the platform {platform.name} has no toolchain file{file and f' at {file}'}",
                place=place_of(file) or place_of(platform.name),
                remedy="set `toolchain.file`, or `extends` to a platform that has one",
            )
        for number, path in enumerate(_matches(platform.toolchain.folders)):
            role = roles.compiler_folder(number)
            tree = trees.scan(self._context, path)
            self._add(role, tree, carried=False)
            if tree.is_file:
                # A program goes on PATH under the name that was given, which is often a link's.
                self.by_role[role] = replace(self.by_role[role], name=path.name)
            if not file.startswith("$(") and Path(file).resolve().is_relative_to(tree.root):
                file = f"$({role})/{Path(file).resolve().relative_to(tree.root)}"
        if not file.startswith("$("):
            tree = self._scan_toolchain_files(Path(file))
            is_public = self._is_marked or self._is_built_in_toolchain(Path(file), tree)
            self._add(roles.TOOLCHAIN, tree, carried=is_public)
            file = Path(file).name
        return replace(platform, toolchain=replace(platform.toolchain, file=file, folders=[]))

    def _is_built_in_toolchain(self, file: Path, tree: Tree) -> bool:
        twins = [path for path in (BUILT_IN / "toolchains").rglob("*") if path.name == file.name]
        return file in twins or any(
            self._scan_toolchain_files(twin).digest == tree.digest for twin in twins
        )

    def _scan_toolchain_files(self, file: Path) -> Tree:
        """Scan the file and the CMake files beside it that it names, at any remove.

        A build sees only these, so one that is missed here is an error and never a stale result.
        """
        named = [file]
        for each in named:
            text = each.read_text(errors="replace")
            for path in sorted(file.parent.glob("*.cmake")):
                if path not in named and re.search(rf"(?<![\w.-]){re.escape(path.name)}", text):
                    named.append(path)
        scans = {path.name: trees.scan(self._context, path) for path in named}
        entries = {name: TreeEntry(EntryKind.FILE, tree.digest) for name, tree in scans.items()}
        return Tree(file.parent, entries, sum(tree.size for tree in scans.values()))

    def _scan(self, path: str | Path) -> Tree:
        return local.scan(self._context, path, self._folder)

    def _add(self, role: Role, tree: Tree, *, carried: bool) -> None:
        self._supplies.trees[tree.digest] = tree
        if tree.is_file:
            is_executable = tree.entries[""].kind is EntryKind.EXECUTABLE
            added = LocalInput("file", tree.digest, tree.root.name, is_executable, carried)
        else:
            added = LocalInput("folder", tree.digest, carried=carried)
        self.by_role[role] = added


def _replaced(source: Source, path: Path) -> Source:
    """Return a source that is read from a path, less what is true only of the recipe's release."""
    contains = dict(source.contains)
    for name, project in contains.items():
        if isinstance(project, Contained):
            contains[name] = replace(project, version="", purl=project.purl.partition("@")[0])
    purl = source.purl.partition("@")[0]
    return replace(source, path=str(path), version="", terms="", purl=purl, contains=contains)


def _matches(patterns: list[str]) -> list[Path]:
    paths: list[Path] = []
    for pattern in patterns:
        matches = sorted(glob(pattern))  # noqa: PTH207
        if not matches:
            raise UsageError(
                f"there is nothing at {pattern}", place=place_of(pattern), remedy="check the path"
            )
        paths += map(Path, matches)
    return paths


def _require_portable_links(tree: Tree, given: str) -> None:
    """A link that leads out of a carried source would take along files that nobody has marked."""
    targets = [str(path) for path in tree.outside]
    for name, entry in tree.entries.items():
        if entry.kind is EntryKind.LINK:
            targets.append(os.path.normpath(Path(name).parent / entry.content))
    outside = [target for target in targets if target.startswith(("/", ".."))]
    if outside:
        raise UsageError(
            f"a bundle cannot carry {given}, which has a link to {outside[0]}",
            place=place_of(given),
            remedy="put a copy in the link's place, or remove `private: false`",
        )


def _file_name(path: str) -> str:
    return with_place(Path(path).name, place_of(path))
