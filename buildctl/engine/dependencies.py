"""This module unpacks the bundles that a build needs.

Each tool gets a folder of its own, and the libraries share one prefix.
"""

import os

from buildctl.builders.workspace import Workspace
from buildctl.bundle import archive
from buildctl.bundle.manifest import File, Manifest
from buildctl.core import files
from buildctl.core.errors import BuildctlError
from buildctl.engine.job import Job
from buildctl.recipe.layout import LICENSES, is_payload

_USUAL_FOLDERS = ("bin", "include", "lib", "share")


def unpack(workspace: Workspace, job: Job) -> None:
    """Fill the workspace's tools/ and needs/ folders."""
    folder = workspace.world.folder
    for name, result in job.tools.items():
        archive.unpack(result.archive, folder / "tools" / name)

    bundles = [result.archive for result in job.needs.values()]
    bundles.sort(key=lambda bundle: len(archive.read_manifest(bundle).dependencies))
    owners: dict[str, tuple[str, File]] = {}
    for bundle in bundles:
        unpacked = folder / "tmp/need"
        manifest = archive.unpack(bundle, unpacked)
        for name in filter(is_payload, manifest.files):
            target = _place_among_needs(name, manifest)
            if target in owners:
                _check_same(name, manifest, *owners[target])
                continue
            owners[target] = (manifest.name, manifest.files[name])
            path = workspace.real(workspace.needs / target)
            path.parent.mkdir(parents=True, exist_ok=True)
            (unpacked / name).rename(path)
        files.remove(unpacked)

    # Any real prefix has these, so a package's CMake file may demand one that it left empty.
    for name in _USUAL_FOLDERS:
        path = workspace.real(workspace.needs / name)
        if bundles and not os.path.lexists(path):
            path.mkdir()


def restricted_digests(job: Job) -> set[str]:
    """Return the sha256 of each restricted file in the bundles that the job is given."""
    found: set[str] = set()
    for result in (*job.needs.values(), *job.tools.values()):
        manifest = archive.read_manifest(result.archive)
        found.update(manifest.files[name].sha256 for name in manifest.restricted)
    return found


def _place_among_needs(name: str, manifest: Manifest) -> str:
    """Give each component's licence texts one place, however many bundles bring them along."""
    top, _, rest = name.partition("/")
    if top != LICENSES:
        return name
    shared = {"needs", "toolchain"}
    shared.update(each.name for each in manifest.components if each.origin == "conan")
    if rest.partition("/")[0] in shared - manifest.build.recipe.sources.keys():
        return name
    return f"{LICENSES}/needs/{manifest.name}/{rest}"


def _check_same(name: str, manifest: Manifest, owner: str, owners_file: File) -> None:
    # A bundle has copies of the libraries that it needs, and the originals are here already.
    is_copy = owner in {step.recipe.name for step in manifest.dependencies.values()}
    if not (is_copy or name.startswith(f"{LICENSES}/") or manifest.files[name] == owners_file):
        raise BuildctlError(
            f"{owner} and {manifest.name} are both needed, and both have {name}",
            remedy="leave it out of one of the two bundles",
        )
