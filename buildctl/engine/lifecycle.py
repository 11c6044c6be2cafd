"""This module holds the life of one build, from its inputs to its bundle."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from buildctl.builders import builder as builders
from buildctl.builders import installing
from buildctl.builders.downloads import git_setup
from buildctl.builders.downloads.pins import PinnedDownloads
from buildctl.builders.downloads.serving import DownloadServer
from buildctl.builders.jobs import JobPool
from buildctl.builders.on_demand import Install
from buildctl.builders.workspace import Workspace
from buildctl.core.errors import BuildctlError
from buildctl.engine import packing, preparing, results, work_folder
from buildctl.engine.job import Job
from buildctl.engine.results import Outcome, Result
from buildctl.engine.staging import auditing, gathering, stage
from buildctl.engine.work_folder import Compiled
from buildctl.store.context import Context


def run(context: Context, job: Job, pool: JobPool, install: Install) -> Result:
    """Return a job's result, which is built here unless another process has just done so.

    The job's downloads must be in the store. `install` fetches a program that the build turns
    out to need.
    """
    has_compiled = False

    def build(archive: Path) -> Outcome:
        nonlocal has_compiled
        with (
            work_folder.open_workspace(context, job, pool, install) as workspace,
            context.store.scratch() as scratch,
        ):
            outcome, has_compiled = build_bundle(workspace, job, scratch, archive)
        return outcome

    result = results.ensure(context, job.step_id, build)
    return replace(result, compiled=has_compiled)


def build_bundle(
    workspace: Workspace, job: Job, scratch: Path, archive: Path
) -> tuple[Outcome, bool]:
    """Prepare, configure, build, stage, audit and pack. Also tell whether anything was compiled.

    A change to only what is packed finds the work folder as the last build left it, and goes
    straight to staging.
    """
    compiled = work_folder.find_compiled(workspace, job)
    has_compiled = compiled is None
    verb = "build" if has_compiled else "pack"
    with workspace.context.reporter.task(f"{verb} {job.step.title}") as workspace.task:
        snapshot = packing.take_snapshot(workspace.context, job, scratch)
        gathering.check_sdk_files(workspace)

        if compiled is None:
            compiled = preparing.prepare(workspace, job)
            builder = builders.choose(workspace, compiled.conan.defines)
            with _downloads_served(workspace, compiled):
                for name in builder.stages:
                    with git_setup.marked_as_checkouts(workspace):
                        builder.configure(name)
                        builder.build(name)
                    with _failure_kept_unless_needed(workspace, name, compiled):
                        builder.install(name)
            workspace.check_unchanged()
            compiled.stray_files += installing.installed_into_work_folder(workspace)
            work_folder.keep_compiled(workspace, job, compiled)

        staged = stage.stage(workspace, job, compiled, snapshot.bundled_files, scratch / "tree")
        warnings = auditing.audit(workspace, staged)
        return packing.pack(job, snapshot, staged, warnings, workspace.world, archive), has_compiled


@contextmanager
def _downloads_served(workspace: Workspace, compiled: Compiled) -> Iterator[None]:
    """Answer the project's own downloads, and record which of the step's pins it has used."""
    pins = PinnedDownloads(workspace.context, workspace.step, workspace.supplies)
    workspace.downloads = DownloadServer(pins, workspace.world)
    git_setup.install(workspace)
    yield
    # A failure to install may have been put off, but a blocked download never is.
    workspace.downloads.check()
    workspace.downloads = None
    compiled.downloads = [each for each in workspace.step.downloads if each in pins.used]


@contextmanager
def _failure_kept_unless_needed(
    workspace: Workspace, stage_name: str, compiled: Compiled
) -> Iterator[None]:
    """Put off a failure to install until a `bundle` entry asks for what would be installed.

    Installing is always tried, so that adding such an entry later runs no CMake.
    """
    try:
        yield
    except BuildctlError as error:
        if workspace.step.needs_install(stage_name):
            raise
        compiled.install_failure = [error.brief, error.detail, error.remedy]
