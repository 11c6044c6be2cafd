"""From a finished build to a folder that has all that the device needs, and has been checked against it."""

import os
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from buildctl.audit.check import check_tree
from buildctl.audit.findings import Finding
from buildctl.builders import cmake
from buildctl.builders.workspace import Workspace
from buildctl.bundle import archive
from buildctl.bundle.manifest import Component
from buildctl.core import digests, files
from buildctl.core.errors import BuildctlError
from buildctl.engine import gathering, linking, notices
from buildctl.engine.compiling import Built
from buildctl.engine.dependencies import Dependencies
from buildctl.engine.gathering import Origins
from buildctl.recipe.layout import is_payload


@dataclass(frozen=True)
class Staged:
    tree: Path
    components: list[Component]
    restricted: list[str]
    warnings: list[str]


def stage(workspace: Workspace, built: Built, dependencies: Dependencies) -> Staged:
    step, tree = workspace.step, workspace.root / "tree"
    files.remove(tree)
    origins = gathering.gather(workspace, tree)
    runtime = workspace.runtime_folders
    made = _library_folders(workspace, "install", "build", "needs")
    brought = linking.complete(
        tree,
        step.platform,
        [*made, *built.libraries, *_library_folders(workspace, "src"), *runtime],
        patchelf=workspace.prefix("tools") / "bin/patchelf",
        strip=cmake.tool(workspace, "CMAKE_STRIP"),
        unstripped=runtime,
    )
    origins |= {name: (origin, "") for name, origin in brought.items()}
    from_runtime = [name for name, origin in brought.items() if origin.parent in runtime]
    components = notices.gather(workspace, built, from_runtime, tree)
    restricted = _restricted(workspace, tree, origins, from_runtime, dependencies.restricted())
    findings = check_tree(
        tree, step.platform, step.recipe, build_paths=[*map(str, workspace.prefixes)]
    )
    if errors := [
        _located(workspace, each, origins) for each in findings if each.severity == "error"
    ]:
        brief, *detail = "\n".join(errors[:20]).splitlines()
        raise BuildctlError(brief, detail="\n".join(line.removeprefix("  ") for line in detail))
    return Staged(tree, components, restricted, list(map(str, findings)))


def _library_folders(workspace: Workspace, *tops: str) -> list[Path]:
    walks = (sorted(os.walk(workspace.root / top)) for top in tops)
    return [
        Path(folder)
        for walk in walks
        for folder, _, names in walk
        if any(".so" in name for name in names)
    ]


def _restricted(
    workspace: Workspace, tree: Path, origins: Origins, from_runtime: list[str], marked: set[str]
) -> list[str]:
    """A vendor's file is known by its content, however it came into the bundle."""
    context = workspace.context
    for name, source in workspace.step.recipe.sources.items():
        folder = workspace.source(name)
        for pattern in source.restricted:
            matches = [file for file in files.names(folder) if fnmatchcase(file, pattern)]
            marked |= {digests.of_file(folder / file) for file in matches}
    if not (workspace.sdks or marked):
        return []
    from buildctl.inputs import sdks

    found = {
        name: {file.sha256} for name, file in archive.describe(tree).items() if is_payload(name)
    }
    for name, (origin, _) in origins.items():
        # It may have been given another RUNPATH on its way.
        if name not in from_runtime and origin.is_file():
            found[name].add(digests.of_file(origin))
    for sdk in workspace.sdks.values():
        marked |= sdks.restricted_digests(context, sdk)
        forbidden = sdks.forbidden_digests(context, sdk)
        for name in (name for name in found if found[name] & forbidden):
            raise BuildctlError(
                f"{name} is a file of the SDK {sdk.name} that is for linking only, and would hide the device's own",
                place=origins.get(name, (tree, ""))[1],
                remedy="leave it out of the bundle, and list it under `device.libraries`",
            )
    return sorted(name for name in found if found[name] & marked)


def _located(workspace: Workspace, finding: Finding, origins: Origins) -> str:
    origin, place = origins.get(finding.file, (None, ""))
    if origin is None or not place:
        return str(finding)
    cause, _, remedy = str(finding).partition("\n")
    known = [(name, path) for name, path in workspace.paths.items() if origin.is_relative_to(path)]
    shown = next(
        (f"$({name})/{origin.relative_to(path)}" for name, path in known if origin != Path(path)),
        origin.name,
    )
    return f"{cause}\n  it was copied from {shown} by {place}\n{remedy}"
