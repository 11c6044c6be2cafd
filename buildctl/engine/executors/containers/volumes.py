"""This module decides what a job's container sees of this machine.

The container has a new store at the usual path. Only the job's own entries and the downloads are
mounted into that, so it cannot reach another project's work folder, objects, results or logs.
"""

from collections.abc import Collection
from pathlib import Path

from buildctl.builders import mounts
from buildctl.core import files
from buildctl.engine import results, work_folder
from buildctl.engine.job import Job
from buildctl.isolation import sandbox, world
from buildctl.isolation.container import ContainerEngine, Volume
from buildctl.store import fresh
from buildctl.store.context import Context

_INPUTS = world.ROOT / world.INPUTS


class JobVolumes:
    """This lays out the volumes of one container, with a scratch folder for those that are new."""

    def __init__(self, context: Context, job: Job, scratch: Path) -> None:
        self._context = context
        self._job = job
        self._store = scratch / "store"
        self._inputs = scratch / "inputs"
        self._logs = scratch / "logs"
        self._settings = scratch / "etc"

    def prepare(
        self, engine: ContainerEngine, pool_folder: Path, in_image: Collection[Path]
    ) -> list[Volume]:
        """Return the volumes. `in_image` has the paths of the SDKs that come with the image."""
        for folder in (self._inputs, self._logs, self._settings):
            folder.mkdir()
        work = self._work_entry()
        shown = work_folder.mounts_of(self._context, self._job)
        shown[mounts.JOBS] = world.Mount(pool_folder)
        volumes = [
            *self._of_store(work),
            *self._of_inputs(shown, in_image),
            *self._of_settings(engine),
            *of_project(self._context),
            Volume(work / work_folder.ROOT, world.ROOT, is_writable=True),
        ]
        # The engine would make missing mount points itself, and they would belong to root.
        for volume in volumes:
            for seen, real in ((self._context.store.root, self._store), (_INPUTS, self._inputs)):
                if volume.target.is_relative_to(seen):
                    (real / volume.target.relative_to(seen)).mkdir(parents=True, exist_ok=True)
        return volumes

    @property
    def result_entry(self) -> Path:
        """Return the folder in which the container leaves the job's result."""
        return self._store / "results" / results.key(self._job.step_id)

    def keep_logs(self) -> None:
        """Move the container's logs to where its messages say that they are."""
        for log in self._logs.iterdir():
            if log.is_file() and not log.is_symlink():
                files.write(self._context.store.use("logs", log.name), log.read_bytes())

    def _work_entry(self) -> Path:
        entry = self._context.store.use("work", self._job.work_name)
        root = entry / work_folder.ROOT
        for folder in (root, root / world.INPUTS, entry / "scans"):
            # An earlier container could write here, and the engine follows links.
            if folder.is_symlink() or not folder.is_dir():
                files.remove(folder)
            folder.mkdir(parents=True, exist_ok=True)
        return entry

    def _of_store(self, work: Path) -> list[Volume]:
        root = self._context.store.root
        self._store.mkdir()
        for kind in (*fresh.FETCHED, *fresh.WRITTEN):
            (self._store / kind).symlink_to((root / kind).resolve())
        # What was hashed for this work folder need not be hashed by its next container.
        (self._store / "scans").symlink_to(work / "scans")
        volumes = [
            Volume(self._store, root, is_writable=True),
            Volume(self._logs, (root / "logs").resolve(), is_writable=True),
            Volume.in_place((root / "locks").resolve(), is_writable=True),
            Volume.in_place(work, is_writable=True),
        ]
        volumes += [Volume.in_place((root / kind).resolve()) for kind in fresh.FETCHED]
        for result in (*self._job.needs.values(), *self._job.tools.values()):
            volumes.append(Volume.in_place(result.archive.parent))
        return volumes

    def _of_inputs(self, shown: dict[str, world.Mount], in_image: Collection[Path]) -> list[Volume]:
        # CMake finds its modules by its real path, so a link to the image's own would not do.
        cmake = mounts.of_buildctl()[mounts.CMAKE].folder
        volumes = [Volume(self._inputs, _INPUTS, is_writable=True)]
        volumes.append(Volume(cmake, _INPUTS / mounts.CMAKE))
        for name, mount in shown.items():
            if mount.folder in in_image:
                continue
            is_writable = name in (mounts.CONAN, mounts.JOBS, mounts.OBJECTS)
            volumes.append(Volume.in_place(mount.folder, is_writable=is_writable))
            if mount.is_movable:
                volumes.append(Volume(mount.folder, _INPUTS / name, is_writable))

        supplies = self._job.supplies
        for sdk in supplies.sdks.values():
            if sdk.path not in in_image:
                volumes += map(Volume.in_place, sdk.beside)
        for tree in supplies.trees.values():
            volumes += map(Volume.in_place, (tree.root, *tree.outside))
        return volumes

    def _of_settings(self, engine: ContainerEngine) -> list[Volume]:
        """Return the sandbox's fixed files, in which the builder has the container's ids."""
        user, group = engine.user_ids
        fixed = sandbox.USER_ID
        ids = {
            "passwd": (f":{fixed}:{fixed}:", f":{user}:{group}:"),
            "group": (f":{fixed}:", f":{group}:"),
        }
        volumes = [Volume(sandbox.FIXED_CPUINFO, Path("/proc/cpuinfo"))]
        for original in sandbox.FIXED_SETTINGS.iterdir():
            text = original.read_text()
            if original.name in ids:
                text = text.replace(*ids[original.name])
            (self._settings / original.name).write_text(text)
            volumes.append(Volume(self._settings / original.name, Path("/etc", original.name)))
        return volumes


def of_project(context: Context) -> list[Volume]:
    """Return the volume with the project's descriptions of SDKs, if it has any."""
    folder = context.project / "toolchains"
    if not folder.is_dir():
        return []
    return [Volume.in_place(folder)]
