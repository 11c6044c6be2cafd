"""This module holds a staged bundle against its device, and says where a faulty file came from."""

from pathlib import Path

from buildctl.audit.check import check_tree
from buildctl.audit.findings import Finding
from buildctl.builders.workspace import Workspace
from buildctl.core.errors import BuildctlError
from buildctl.engine.staging.stage import Staged, cmake_answers
from buildctl.inputs import conda
from buildctl.isolation import NO_ISOLATION

_MOST_ERRORS = 20


def audit(workspace: Workspace, staged: Staged) -> list[str]:
    """Return the warnings about a staged bundle, or raise its errors."""
    if not workspace.context.audits:
        return []
    step = workspace.step
    findings = check_tree(
        staged.tree,
        step.platform,
        step.recipe,
        build_paths=_machine_paths(workspace),
        system_libraries=_system_libraries(workspace),
    )
    errors = [finding for finding in findings if finding.severity == "error"]
    if errors:
        text = "\n".join(_with_origin(workspace, staged, each) for each in errors[:_MOST_ERRORS])
        brief, *detail = text.splitlines()
        raise BuildctlError(brief, detail="\n".join(line.removeprefix("  ") for line in detail))
    return [*workspace.warnings, *map(str, findings)]


def _machine_paths(workspace: Workspace) -> list[str]:
    """Return the folders that lie elsewhere on another machine, and so may be in no bundle."""
    world = workspace.world
    folders = [workspace.context.store.root, world.folder]
    for packages in workspace.step.conda.values():
        folders.append(conda.location(workspace.context, packages))
    if world.isolation == NO_ISOLATION:
        folders.append(world.root)
    return [f"{folder}/" for folder in folders]


def _system_libraries(workspace: Workspace) -> list[Path]:
    """Return the folders in which the linker finds the platform's own libraries."""
    seen = [*cmake_answers(workspace).implicit("linkDirectories"), *workspace.runtime_folders]
    folders = [workspace.world.follow(workspace.real(folder)) for folder in seen]
    return [folder for folder in dict.fromkeys(folders) if folder and folder.is_dir()]


def _with_origin(workspace: Workspace, staged: Staged, finding: Finding) -> str:
    origin = staged.origins.get(finding.file)
    if origin is None or not origin.place:
        return str(finding)
    shown = origin.path.name
    for name, value in workspace.paths.items():
        folder = workspace.real(value)
        if folder in origin.path.parents and name != "destdir":
            shown = f"$({name})/{origin.path.relative_to(folder)}"
            break
    cause, _, remedy = str(finding).partition("\n")
    return f"{cause}\n  it was copied from {shown} by {origin.place}\n{remedy}"
