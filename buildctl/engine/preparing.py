"""Preparing gives every build the same start: the hashed sources, and an unused folder."""

import marshal
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

from buildctl.builders import mounts, programs
from buildctl.builders.conan import install as conan
from buildctl.builders.object_cache.storage import BLOBS, INDEX, ObjectStorage
from buildctl.builders.workspace import Workspace
from buildctl.core import files
from buildctl.engine import dependencies, keys, work_folder
from buildctl.engine.job import Job
from buildctl.engine.work_folder import Compiled
from buildctl.inputs import source_copies
from buildctl.isolation.world import INPUTS
from buildctl.store.context import Context

_MOST_NAMES = 10


def prepare(workspace: Workspace, job: Job) -> Compiled:
    """Lay out a workspace for a clean build, and return the record that the build will complete."""
    work_folder.forget_compiled(workspace)
    files.write(workspace.log, b"")
    _clear(workspace)
    _set_up_object_cache(workspace, job)
    _say_what_git_ignores(workspace)
    compiled = Compiled()
    # conan has no use for the sources, so they are laid out meanwhile.
    with ThreadPoolExecutor(1) as background:
        sources = background.submit(_place_sources, workspace)
        programs.install(workspace)
        dependencies.unpack(workspace, job)
        if job.step.recipe.conan:
            compiled.conan = conan.install(workspace, job.step.recipe.conan)
            workspace.conan_libraries = list(map(Path, compiled.conan.libraries))
        sources.result()
    return compiled


def _clear(workspace: Workspace) -> None:
    """Remove all but the copies of the sources, which are checked file by file instead."""
    folder = workspace.world.folder
    sources = {workspace.real(workspace.source(name)) for name in workspace.step.recipe.sources}
    for path in folder.iterdir():
        is_kept = path.name == INPUTS or (path.name == "src" and path.is_dir())
        if path.is_symlink() or not is_kept:
            files.remove(path)
    for name in ("home", "needs", "src", "tmp", "tools"):
        (folder / name).mkdir(exist_ok=True)
    for path in (folder / "src").iterdir():
        if path not in sources or path.is_symlink():
            files.remove(path)


def _place_sources(workspace: Workspace) -> None:
    for name in workspace.step.recipe.sources:
        copy = source_copies.SourceCopy(
            folder=workspace.real(workspace.source(name)),
            record=workspace.world.folder.with_name(f"source-{name}"),
        )
        copy.restore(workspace.context, workspace.step, name, workspace.supplies)


def _set_up_object_cache(workspace: Workspace, job: Job) -> None:
    world = workspace.world
    settings = {
        "toolchain": workspace.toolchain_digest,
        "pinned": [str(folder) for folder in workspace.pinned_folders],
        "storage": str(world.input(mounts.OBJECTS)),
        "work": job.work_name,
        "temporary": str(workspace.root / "tmp"),
    }
    files.write(workspace.real(workspace.object_cache_settings), marshal.dumps(settings))
    inherit_objects(workspace.context, job)
    storage = ObjectStorage(str(world.mounts[mounts.OBJECTS].folder))
    with closing(storage), suppress(OSError):
        storage.set_used(job.work_name, [])


def inherit_objects(context: Context, job: Job) -> None:
    """Start a new project's cache with the objects of another checkout of the same project.

    Any build can write to its own cache, so no cache is ever shared. It is copied only from a
    project that has had the very same recipe, build files and scripts.
    """
    if not job.step.folders:
        return
    store = context.store
    own = store.use("objects", job.project_name).resolve()
    own.mkdir(parents=True, exist_ok=True)
    latest_checkout = store.use("checkouts", keys.checkout_key(job))
    with suppress(OSError, ValueError):
        other = store.use("objects", latest_checkout.read_text()).resolve()
        if not any(own.iterdir()):
            # A blob is checked against its name at each use, so a link to it is safe.
            _copy_files(other / BLOBS, own / BLOBS, link=True)
            _copy_files(other / INDEX, own / INDEX, link=False)
    files.write(latest_checkout, job.project_name.encode())


def _copy_files(origin: Path, destination: Path, *, link: bool) -> None:
    if origin.is_symlink():
        return
    destination.mkdir()
    for entry in os.scandir(origin):
        if entry.is_file(follow_symlinks=False):
            (os.link if link else shutil.copyfile)(entry.path, destination / entry.name)


def _say_what_git_ignores(workspace: Workspace) -> None:
    for name in workspace.step.folders:
        local = workspace.step.local_source(name)
        assert local
        ignored = workspace.supplies.trees[local.digest].ignored
        if ignored:
            names = ", ".join(ignored[:_MOST_NAMES])
            if len(ignored) > _MOST_NAMES:
                names += f" and {len(ignored) - _MOST_NAMES} more"
            workspace.context.reporter.note(
                f"the source `{name}` leaves out what git ignores: {names};"
                " list any that the build needs under the source's `include`"
            )
