"""This module makes a plan from a bundle's manifest, so that the bundle can be built again.

Each local input is found by its digest: among those that the user gives, in the bundle, or in the
current project.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import product
from pathlib import Path

from msgspec.structs import replace

from buildctl.audit.findings import printable
from buildctl.bundle.provenance import SourceCommit
from buildctl.core import files
from buildctl.core.errors import BuildctlError, MissingError, UsageError, suggest
from buildctl.inputs import checkouts, downloads, git, local, sdks, trees
from buildctl.inputs.supplies import Supplies
from buildctl.inputs.trees import Tree
from buildctl.planning.graph import Graph
from buildctl.planning.local_inputs import LocalInputs
from buildctl.planning.plan import Plan
from buildctl.planning.request import Request
from buildctl.recipe import build_types, compilers, resolving, roles, sdk
from buildctl.recipe.layout import CARRIED
from buildctl.recipe.model import Source
from buildctl.recipe.step import LocalInput, SdkPin, Step
from buildctl.store.context import Context

_RECIPE_PATTERNS = ("recipe.y*ml", "*/recipe.y*ml", "*/*/recipe.y*ml")


def plan(
    context: Context,
    steps: dict[str, Step],
    bundle: Path,
    sources: Mapping[str, Path],
    sdk_paths: Mapping[str, Path],
    project: Path,
    commits: Mapping[str, SourceCommit],
) -> Plan:
    """Return the plan for the steps of an unpacked bundle. One error names all that is missing.

    `commits` say, by digest, where in git the local sources were read from.
    """
    _check_names(steps, sources, sdk_paths)
    wanted = next(reversed(steps))
    search = _Search(context, bundle, sources, sdk_paths, commits)
    search.look_in_project(project, steps[wanted])
    missing = [line for step in steps.values() for line in search.supply(step)]
    if missing:
        missing += search.stray_files(steps)
        raise MissingError(
            "the bundle does not carry all that it was built from",
            detail="\n".join(dict.fromkeys(missing)),
            remedy="buildctl finds local inputs by itself in the project that built the bundle",
        )
    return Plan(steps, [wanted], search.supplies)


def describe_sdks(context: Context, steps: Mapping[str, Step], project: Path) -> Context:
    """Return a context whose project is a new folder that describes every SDK of the steps.

    An SDK that the user's project does not describe becomes a plain folder.
    """
    described = sdk.described(context.project)
    for name in {name for step in steps.values() for name in step.sdks}:
        content = f"schema: 1\ntitle: {name}\n".encode()
        if name in described:
            content = described[name].read_bytes()
        files.write(project / "toolchains/sdks" / f"{name}.yaml", content)
    return replace(context, project=project)


def _check_names(
    steps: dict[str, Step], sources: Mapping[str, Path], sdk_paths: Mapping[str, Path]
) -> None:
    known_sdks: set[str] = set()
    known_sources: set[str] = set()
    for step in steps.values():
        known_sdks.update(step.sdks)
        known_sources.update(step.recipe.sources, map(roles.flag_name, step.local))
    for name in sdk_paths:
        if name not in known_sdks:
            raise UsageError(
                f"--sdk names `{name}`, which the bundle was not built with",
                remedy=suggest(name, known_sdks),
            )
    for name in sources:
        # Two recipes may each have a source of one name, and NAME.2 then gives the second.
        if name not in known_sources and name.rpartition(".")[0] not in known_sources:
            raise UsageError(
                f"--source names `{name}`, which is no source here",
                remedy=suggest(name, known_sources),
            )


class _Search:
    """This collects the supplies of a bundle's steps."""

    def __init__(
        self,
        context: Context,
        bundle: Path,
        sources: Mapping[str, Path],
        sdk_paths: Mapping[str, Path],
        commits: Mapping[str, SourceCommit],
    ) -> None:
        self.commits = commits
        self.context = context
        self.bundle = bundle
        self.sdk_paths = sdk_paths
        self.given = {name: _scan_each_way(context, path) for name, path in sources.items()}
        self.supplies = Supplies()
        for scans in self.given.values():
            self.supplies.trees.update({tree.digest: tree for tree in scans})

    def look_in_project(self, project: Path, step: Step) -> None:
        """Scan the local inputs of each recipe in the project that might have built the step."""
        context = replace(self.context, project=project)
        candidates: list[str | Path] = [step.recipe.name]
        for pattern in _RECIPE_PATTERNS:
            for file in sorted(project.glob(pattern)):
                with suppress(UsageError):
                    if resolving.load(file).recipe.name == step.recipe.name:
                        candidates.append(file)
        # --build-type and --compiler show among the step's options, though a recipe need not
        # declare them.
        choices = [step.options]
        for flag in {build_types.OPTION, compilers.OPTION} & step.options.keys():
            for choice in list(choices):
                choices.append({name: choice[name] for name in choice if name != flag})
        for recipe, options in product(candidates, choices):
            request = Request([recipe], platforms=[step.platform.name], options=options)
            # A recipe that no longer fits is no error: the inputs may well come from elsewhere.
            with suppress(UsageError):
                for node in Graph(context, request).nodes.values():
                    with suppress(UsageError):
                        LocalInputs(context, node.resolved, {}, self.supplies)

    def supply(self, step: Step) -> Iterator[str]:
        """Find the step's inputs, and yield a line of advice for each that is missing."""
        for role, wanted in step.local.items():
            yield from self._supply_local(roles.flag_name(role), wanted)
        for name, source in step.remote_sources.items():
            yield from self._supply_remote(name, source)
        for name, pin in step.sdks.items():
            yield from self._supply_sdk(name, pin)
        for name, digest in step.private_environment.items():
            if name in os.environ:
                self.supplies.conceal(os.environ[name])
            if digest not in self.supplies.values:
                yield f"set the variable {name} to the value in {step.recipe.name}'s `environment`"

    def stray_files(self, steps: Mapping[str, Step]) -> Iterator[str]:
        """Yield a line for each folder that fits no step, and has files that git does not track."""
        wanted = {each.digest for step in steps.values() for each in step.local.values()}
        unfit: dict[Path, Tree] = {}
        for digest, tree in self.supplies.trees.items():
            if digest not in wanted and not tree.is_file:
                unfit.setdefault(tree.root, tree)
        for root, tree in unfit.items():
            checkout = checkouts.describe(tree)
            if checkout and checkout.untracked:
                names = checkout.some_untracked()
                yield f"{root} has files that git does not track, and that count too: {names}"

    def _supply_local(self, name: str, wanted: LocalInput) -> Iterator[str]:
        carried = self.bundle / CARRIED / wanted.digest
        if name not in self.given and carried.exists():
            self.supplies.trees[wanted.digest] = _scan_carried(self.context, carried, wanted)
        elif wanted.digest not in self.supplies.trees:
            yield self._advice(name, f"the {wanted.kind} with digest {wanted.digest}")
            if wanted.digest in self.commits:
                yield f"  {_describe_commit(self.commits[wanted.digest])}"

    def _supply_remote(self, name: str, source: Source) -> Iterator[str]:
        """A pinned source is downloaded, unless the user has the very file or commit."""
        if name in self.given:
            tree = self.given[name][0]
            if source.git:
                self.supplies.addresses[f"{source.git} {source.commit}"] = str(tree.root)
            elif tree.is_file and tree.digest == source.sha256.lower():
                online = replace(self.context, offline=False)
                downloads.fetch(online, [tree.root.as_uri()], source.sha256)
            else:
                yield self._advice(name, f"the file with digest {source.sha256}")
        elif source.git and git.is_local(source.git):
            try:
                offline = replace(self.context, offline=True)
                git.checkout(offline, source.git, source.commit, source.submodules)
            except MissingError:
                yield self._advice(name, f"a git repository with commit {source.commit}")

    def _supply_sdk(self, name: str, pin: SdkPin) -> Iterator[str]:
        advice = f"give --sdk {name}=FOLDER: the one with {_identity(pin)}"
        version = pin.version
        given = {}
        if name in self.sdk_paths:
            version = ""
            given[name] = self.sdk_paths[name]
        try:
            found = sdks.locate(self.context, [(name, version)], given)[name]
        except MissingError:
            yield "\n  ".join([advice, *(f"{path} is not such an SDK" for path in given.values())])
            return
        if found.pin.digest == pin.digest:
            self.supplies.sdks[pin.digest] = replace(found, pin=pin)
        else:
            yield f"{advice}\n  {found.path} has {_identity(found.pin)}"

    def _advice(self, name: str, what: str) -> str:
        advice = f"give --source {name}=PATH: {what}"
        if name in self.given:
            tree = self.given[name][0]
            advice += f"\n  {tree.root} has digest {tree.digest}"
        return advice


def _describe_commit(origin: SourceCommit) -> str:
    text = f"it was `{origin.path}` at commit {origin.commit}"
    if origin.repository:
        text += f" of {origin.repository}"
    if origin.is_modified:
        text += ", with changes that were not committed"
    # Anyone may have written the provenance.
    return printable(text)


def _scan_each_way(context: Context, path: Path) -> list[Tree]:
    """Scan as a source, with and without a recipe in it, and as a compiler's whole folder."""
    real = local.locate(path, Path.cwd())
    return [
        local.scan(context, real, real, recipe_file=real / "recipe.yaml"),
        local.scan(context, real, real),
        trees.scan(context, real),
    ]


def _scan_carried(context: Context, path: Path, wanted: LocalInput) -> Tree:
    if wanted.kind == "file" and path.is_file():
        # conan tells the kind of a conanfile by its name.
        named = path.with_suffix(".named") / wanted.name
        files.write(named, path.read_bytes())
        path = named
    tree = trees.scan(context, path, follow=False)
    # An archive holds no empty folders, so they are listed beside their tree.
    listing = path.with_suffix(".empty")
    if listing.is_file() and not tree.is_file:
        tree = _with_empty_folders(tree, os.fsdecode(listing.read_bytes()).split("\0"))
    if tree.digest != wanted.digest or tree.is_file != (wanted.kind == "file"):
        raise BuildctlError(
            f"{CARRIED}/{wanted.digest} in the bundle is not what the manifest says"
            " that it was built from",
            remedy="get the bundle again",
        )
    return tree


def _with_empty_folders(tree: Tree, names: list[str]) -> Tree:
    """Add the folders, except those that would lie outside the tree."""
    entries = dict(tree.entries)
    for name in names:
        path = Path(name)
        leaves_the_tree = path.is_absolute() or ".." in path.parts
        is_below_a_link = any(str(parent) in tree.entries for parent in path.parents)
        if name and not (leaves_the_tree or is_below_a_link):
            entries.setdefault(name, trees.EMPTY_FOLDER)
    return replace(tree, entries=entries)


def _identity(pin: SdkPin) -> str:
    if pin.version:
        return f"version {pin.version} and digest {pin.digest}"
    return f"digest {pin.digest}"
