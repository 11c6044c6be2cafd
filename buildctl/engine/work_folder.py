"""This module opens a step's work folder, and tells whether what is compiled there can be packed.

The store's entry `work/NAME` holds `root`, which the build sees as /buildctl. The records about it
lie beside that, out of the build's reach.
"""

import marshal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct, field

from buildctl.builders import mounts
from buildctl.builders.conan.install import ConanPackages
from buildctl.builders.jobs import JobPool
from buildctl.builders.on_demand import Install, OnDemand
from buildctl.builders.workspace import Workspace
from buildctl.core import digests, files
from buildctl.engine import keys
from buildctl.engine.job import Job
from buildctl.isolation import world as worlds
from buildctl.isolation.world import INPUTS, Mount
from buildctl.recipe.roles import CondaRole
from buildctl.recipe.step import Download
from buildctl.store.context import Context

ROOT = "root"
_RECORD = "compiled.json"


class Compiled(Struct):
    """This is what staging must know of a finished build, beyond the files in its folder."""

    conan: ConanPackages = field(default_factory=ConanPackages)
    downloads: list[Download] = []
    """These are the step's pins that the build has asked for."""
    stray_files: list[str] = []
    """The project has installed these into its own work folder."""
    install_failure: list[str] = []
    """If installing failed, these are the error's brief, detail and remedy."""


class _Record(Struct):
    key: str
    state: str
    compiled: Compiled


@contextmanager
def open_workspace(
    context: Context, job: Job, pool: JobPool, install: Install
) -> Iterator[Workspace]:
    """Yield the job's workspace, which nobody else may use meanwhile."""
    step = job.step
    with context.store.exclusive("work", job.work_name) as entry:
        shown = mounts_of(context, job) | mounts.of_buildctl() | {mounts.JOBS: Mount(pool.folder)}
        in_place = mounts.in_place(context, step, job.supplies)
        for folder in (entry, *in_place):
            mounts.require_usable(folder)
        log = context.store.use("logs", f"{step.title}-{job.work_name[-8:]}.log").resolve()
        log.parent.mkdir(exist_ok=True)
        bubblewrap = shown[CondaRole.TOOLS].folder / "bin/bwrap"
        with worlds.enter(entry / ROOT, shown, in_place, bubblewrap) as world:
            on_demand = OnDemand(world, install)
            yield Workspace(context, step, job.supplies, world, pool, log, on_demand)


def mounts_of(context: Context, job: Job) -> dict[str, Mount]:
    """Return the mounts that come from the store and the SDKs, by name."""
    objects = context.store.use("objects", job.project_name).resolve()
    objects.mkdir(parents=True, exist_ok=True)
    return mounts.of_inputs(context, job.step, job.supplies) | {mounts.OBJECTS: Mount(objects)}


def find_compiled(workspace: Workspace, job: Job) -> Compiled | None:
    """Return the last build, if it had the same inputs and no file of it has changed since."""
    try:
        record = msgspec.json.decode(_record_file(workspace).read_bytes(), type=_Record)
    except (OSError, ValueError):
        return None
    if record.key == _key(workspace, job) and record.state == _state(workspace, record.compiled):
        return record.compiled
    return None


def keep_compiled(workspace: Workspace, job: Job, compiled: Compiled) -> None:
    """Record that the folder holds a finished build of the job."""
    record = _Record(_key(workspace, job), _state(workspace, compiled), compiled)
    # With no record, the next build merely starts afresh.
    with suppress(OSError):
        files.write(_record_file(workspace), msgspec.json.encode(record))


def forget_compiled(workspace: Workspace) -> None:
    """Make sure that nothing which happens in the folder from now on is taken for a build."""
    files.remove(_record_file(workspace))


def _record_file(workspace: Workspace) -> Path:
    return workspace.world.folder.with_name(_RECORD)


def _key(workspace: Workspace, job: Job) -> str:
    world = workspace.world
    return digests.of_data([keys.compile_inputs(job), world.root, world.isolation])


def _state(workspace: Workspace, compiled: Compiled) -> str:
    """Return a digest that changes whenever a file of the build or of its packages does."""
    folders = [workspace.world.folder, *map(workspace.real, compiled.conan.folders)]
    stamps = [files.stamps(folder) for folder in folders]
    own = [pair for pair in stamps[0].items() if not pair[0].startswith(f"{INPUTS}/")]
    # Another order of the same files would only cost a clean build, and sorting costs every build.
    return digests.of_bytes(marshal.dumps([own, stamps[1:]], 2))
