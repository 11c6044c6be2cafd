"""This module finds a vendor's files in a bundle. They are known by content, however they came."""

from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from buildctl.builders.workspace import Workspace
from buildctl.bundle import archive
from buildctl.core import digests, files
from buildctl.core.errors import BuildctlError, UsageError
from buildctl.engine import dependencies
from buildctl.engine.job import Job
from buildctl.engine.staging.gathering import Origin
from buildctl.inputs import sdks
from buildctl.recipe.text import place_of


def restricted_files(
    workspace: Workspace,
    job: Job,
    tree: Path,
    origins: Mapping[str, Origin],
    from_runtime: Collection[str],
) -> list[str]:
    """Return the staged files that may not be passed on, and refuse those for linking only."""
    context = workspace.context
    restricted = dependencies.restricted_digests(job) | _restricted_in_sources(workspace)
    if not (restricted or workspace.sdks):
        return []
    digests_of = {name: {file.sha256} for name, file in archive.describe(tree).items()}
    for name, origin in origins.items():
        # It may have been given another RUNPATH on its way.
        if name not in from_runtime and origin.path.is_file():
            digests_of[name].add(digests.of_file(origin.path))
    for sdk in workspace.sdks.values():
        restricted |= sdks.restricted_digests(context, sdk)
        forbidden = sdks.forbidden_digests(context, sdk)
        for name in digests_of:
            if digests_of[name] & forbidden:
                raise BuildctlError(
                    f"{name} is a file of the SDK {sdk.name} that is for linking only,"
                    " and would hide the device's own",
                    place=origins[name].place if name in origins else "",
                    remedy="leave it out of the bundle, and list it under `device.libraries`",
                )
    return sorted(name for name in digests_of if digests_of[name] & restricted)


def _restricted_in_sources(workspace: Workspace) -> set[str]:
    found: set[str] = set()
    for name, source in workspace.step.recipe.sources.items():
        folder = workspace.real(workspace.source(name))
        for pattern in source.restricted:
            matches = [file for file in files.names(folder) if fnmatchcase(file, pattern)]
            if not matches:
                raise UsageError(
                    f"`restricted` names {pattern}, and the source `{name}` has no such file",
                    place=place_of(pattern),
                    remedy="write a glob from the source's top folder",
                )
            paths = [folder / file for file in matches]
            found.update(digests.of_file(path) for path in paths if not path.is_symlink())
    return found
