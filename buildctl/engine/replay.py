"""The plan of a bundle, from its manifest: local inputs are those that it carries, and those that the user gives."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from buildctl.bundle.manifest import CARRIED
from buildctl.core import files
from buildctl.core.errors import BuildctlError, MissingError, UsageError, suggest
from buildctl.engine.plan import Plan
from buildctl.inputs import downloads, git, local, sdks, trees
from buildctl.inputs.supplies import Supplies
from buildctl.inputs.trees import Tree
from buildctl.recipe import sdk
from buildctl.recipe.model import Source
from buildctl.recipe.step import Local, SdkPin, Step
from buildctl.store.context import Context


def plan(
    context: Context,
    steps: dict[str, Step],
    bundle: Path,
    sources: Mapping[str, Path],
    sdk_paths: Mapping[str, Path],
) -> Plan:
    """`bundle` is an unpacked copy. All that is missing is named in one error."""
    supplies = Supplies()
    wanted = {
        each.digest: (_name(role), each)
        for step in steps.values()
        for role, each in step.local.items()
    }
    remote = [
        (name, source)
        for step in steps.values()
        for name, source in step.recipe.sources.items()
        if f"sources.{name}" not in step.local
    ]
    pins = {(name, pin) for step in steps.values() for name, pin in step.sdks.items()}
    for name in sdk_paths.keys() - (known := {name for name, _ in pins}):
        raise UsageError(
            f"--sdk names `{name}`, which the bundle was not built with",
            remedy=suggest(name, known),
        )
    given = {name: _scans(context, path) for name, path in sources.items()}
    supplies.trees.update(
        {tree.digest: tree for scans in given.values() for tree in scans if tree.digest in wanted}
    )
    known = {_name(role) for step in steps.values() for role in step.local} | {
        name for name, _ in remote
    }
    for name, scans in given.items():
        if name not in known and not any(tree.digest in wanted for tree in scans):
            raise UsageError(
                f"--source names `{name}`, which is no source here", remedy=suggest(name, known)
            )
    missing = []
    for digest, (name, each) in wanted.items():
        if digest in supplies.trees:
            continue
        if (bundle / CARRIED / digest).exists() and name not in given:
            supplies.trees[digest] = _carried(context, bundle / CARRIED / digest, each)
        else:
            missing.append(_wanted(name, f"the {each.kind} with digest {digest}", given.get(name)))
    for name, source in remote:
        missing += _remote(context, supplies, name, source, given.get(name))
    for name, pin in sorted(pins, key=lambda pair: pair[0]):
        missing += _sdk(context, supplies, name, pin, sdk_paths)
    if missing:
        raise MissingError(
            "the bundle does not carry all that it was built from", detail="\n".join(missing)
        )
    return Plan(steps, [next(reversed(steps))], supplies)


def describe_sdks(context: Context, steps: Mapping[str, Step], project: Path) -> Context:
    """The context with `project` in the place of the user's, where SDKs that it does not describe are plain folders."""
    described = sdk.described(context.project)
    for name in {name for step in steps.values() for name in step.sdks}:
        content = (
            described[name].read_bytes()
            if name in described
            else f"schema: 1\ntitle: {name}\n".encode()
        )
        files.write(project / "toolchains/sdks" / f"{name}.yaml", content)
    return replace(context, project=project)


def _name(role: str) -> str:
    return role.removeprefix("sources.")


def _scans(context: Context, path: Path) -> list[Tree]:
    """As a source, and as a compiler's folder, of which nothing is left out."""
    return [local.scan(context, path, Path.cwd()), trees.scan(context, files.expand_home(path))]


def _wanted(name: str, what: str, given: list[Tree] | None) -> str:
    instead = f"\n  {given[0].root} has digest {given[0].digest}" if given else ""
    return f"give --source {name}=PATH: {what}{instead}"


def _carried(context: Context, path: Path, wanted: Local) -> Tree:
    if wanted.kind == "file" and path.is_file():
        # conan tells the kind of a conanfile by its name.
        named = path.with_suffix(".named") / wanted.name
        named.parent.mkdir(exist_ok=True)
        path = path.replace(named)
    tree = trees.scan(context, path, follow=False)
    # An archive holds no empty folders, so they are listed beside their tree.
    if (listed := path.with_suffix(".empty")).is_file() and not tree.is_file:
        empty = os.fsdecode(listed.read_bytes()).split("\0")
        links = {Path(name) for name, entry in tree.entries.items() if entry.startswith("l:")}
        inner = [name for name in empty if name and not {"/", ".."} & set(Path(name).parts)]
        inner = [
            name
            for name in inner
            if name not in tree.entries and links.isdisjoint(Path(name).parents)
        ]
        tree = replace(tree, entries=tree.entries | dict.fromkeys(inner, "d:"))
    if tree.digest != wanted.digest or tree.is_file != (wanted.kind == "file"):
        raise BuildctlError(
            f"{CARRIED}/{wanted.digest} in the bundle is not what the manifest says that it was built from",
            remedy="get the bundle again",
        )
    return tree


def _remote(
    context: Context, supplies: Supplies, name: str, source: Source, given: list[Tree] | None
) -> Iterator[str]:
    """A pinned source is downloaded, unless the user has the very file, or a repository with the commit."""
    if given and source.git:
        supplies.addresses[f"{source.git} {source.commit}"] = str(given[0].root)
    elif given and given[0].is_file and given[0].digest == source.sha256.lower():
        downloads.fetch(replace(context, offline=False), [given[0].root.as_uri()], source.sha256)
    elif given:
        yield _wanted(name, f"the file with digest {source.sha256}", given)
    elif source.git and ":" not in source.git.partition("/")[0]:
        # It was a repository on the builder's machine.
        try:
            git.checkout(
                replace(context, offline=True), source.git, source.commit, source.submodules
            )
        except MissingError:
            yield _wanted(name, f"a git repository with commit {source.commit}", None)


def _sdk(
    context: Context, supplies: Supplies, name: str, pin: SdkPin, paths: Mapping[str, Path]
) -> Iterator[str]:
    instead = ""
    with suppress(MissingError):
        version = "" if name in paths else pin.version
        found = sdks.locate(
            context, [(name, version)], {name: paths[name]} if name in paths else {}
        )[name]
        if found.pin.digest == pin.digest:
            supplies.sdks[pin.digest] = replace(found, pin=pin)
            return
        instead = f"\n  {found.path} has {_identity(found.pin)}"
    if name in paths and not instead:
        instead = f"\n  {paths[name]} is not such an SDK"
    yield f"give --sdk {name}=FOLDER: the one with {_identity(pin)}{instead}"


def _identity(pin: SdkPin) -> str:
    return (
        f"version {pin.version} and digest {pin.digest}" if pin.version else f"digest {pin.digest}"
    )
