"""Packing adds the record of a build to its staged files, and writes the archive."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

from buildctl.bundle import archive, debug, sbom
from buildctl.bundle.manifest import FORMAT, Component, File, Manifest
from buildctl.core import digests, files
from buildctl.engine.job import Job
from buildctl.engine.results import Outcome
from buildctl.engine.staging.stage import Staged
from buildctl.inputs import trees
from buildctl.inputs.trees import EMPTY_FOLDER, Tree
from buildctl.isolation import NO_ISOLATION
from buildctl.isolation.world import World
from buildctl.recipe import roles
from buildctl.recipe.layout import CARRIED, SBOM, is_payload
from buildctl.store.context import Context


@dataclass(frozen=True)
class Snapshot:
    """These are copies of the local inputs that are read only after the build.

    They are made before it, so that the user may go on editing.
    """

    started: float
    carried: Path
    """This folder becomes the bundle's `recipe/`."""
    bundled_files: dict[str, Path]
    """What `bundle` copies from beside the recipe stands here by role."""


def take_snapshot(context: Context, job: Job, scratch: Path) -> Snapshot:
    """Copy the inputs that the bundle will hold into a scratch folder."""
    snapshot = Snapshot(time.time(), scratch / CARRIED, {})
    snapshot.carried.mkdir()
    inputs = [local for step in job.steps.values() for local in step.local.values()]
    for digest in {local.digest for local in inputs if local.carried}:
        _carry(context, job.supplies.trees[digest], snapshot.carried / digest)
    for role, local in job.step.local.items():
        if roles.is_bundled_file(role):
            path = snapshot.bundled_files[role] = scratch / "files" / role / local.name
            trees.copy(context, job.supplies.trees[local.digest], path)
            if local.kind == "file":
                path.chmod(0o755 if local.executable else 0o644)
    return snapshot


def pack(
    job: Job, snapshot: Snapshot, staged: Staged, warnings: list[str], world: World, path: Path
) -> Outcome:
    """Write the bundle at `path`, and its debug file beside it."""
    step = job.step
    components = _with_those_of_needs(job, staged.components)
    snapshot.carried.rename(staged.tree / CARRIED)
    described = archive.describe(staged.tree)
    payload = {name: file for name, file in described.items() if is_payload(name)}
    bill = sbom.document(step, components, payload)
    files.write(staged.tree / SBOM, bill)
    debug_digest = ""
    if staged.debug.is_dir():
        debug.pack(staged.debug, debug.path_of(path))
        debug_digest = digests.of_file(debug.path_of(path))
    manifest = Manifest(
        format=FORMAT,
        name=step.recipe.name,
        version=step.recipe.version,
        platform=step.platform.name,
        build=step,
        dependencies={each: job.steps[each] for each in job.steps if each != job.step_id},
        components=components,
        restricted=staged.restricted,
        debug=debug_digest,
        files=described | {SBOM: File(digests.of_bytes(bill), len(bill))},
    )
    archive.pack(staged.tree, manifest, path)
    return Outcome(
        sha256=digests.of_file(path),
        payload=manifest.payload_digest,
        debug=debug_digest,
        warnings=warnings,
        compiler_warnings=staged.compiler_warnings,
        isolation=_weakest_isolation(job, world),
        started=snapshot.started,
        finished=time.time(),
    )


def _with_those_of_needs(job: Job, own: list[Component]) -> list[Component]:
    components = list(own)
    for step_id in job.step.needs:
        recipe = job.steps[step_id].recipe
        result = job.needs[step_id]
        sha256 = result.outcome.sha256
        components.append(Component(recipe.name, "recipe", recipe.version, recipe.license, sha256))
        components += archive.read_manifest(result.archive).components
    return list(dict.fromkeys(components))


def _weakest_isolation(job: Job, world: World) -> str:
    """What is built from a result with no isolation can be trusted no more than that."""
    inputs = (*job.needs.values(), *job.tools.values())
    if any(result.outcome.isolation == NO_ISOLATION for result in inputs):
        return NO_ISOLATION
    return world.isolation


def _carry(context: Context, tree: Tree, path: Path) -> None:
    trees.copy(context, tree, path)
    if tree.is_file:
        path.chmod(0o644)
    # An archive lists only files, so empty folders are listed beside their tree.
    empty = sorted(name for name, entry in tree.entries.items() if entry == EMPTY_FOLDER)
    if empty:
        files.write(path.with_suffix(".empty"), os.fsencode("\0".join(empty)))
