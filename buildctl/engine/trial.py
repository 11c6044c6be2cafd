"""A trial only configures a project, to see what it says about itself and what it asks for."""

import re
from contextlib import closing, suppress
from functools import partial

from msgspec import Struct

from buildctl.builders import jobs
from buildctl.builders.cmake import CMakeBuilder
from buildctl.builders.downloads import git_setup
from buildctl.builders.downloads.pins import PinnedDownloads, UnpinnedDownload
from buildctl.builders.downloads.serving import DownloadServer
from buildctl.builders.workspace import Workspace
from buildctl.core.errors import BuildctlError
from buildctl.engine import fetching, preparing, work_folder
from buildctl.engine.job import for_step
from buildctl.planning.plan import Plan
from buildctl.store.context import Context

_CACHE_ENTRY = re.compile(r"(?m)^([\w.+-]+):(\w+)=(.*)$")
_MISSING_PACKAGE = re.compile(r'Could NOT find ([\w+-]+)|file\s+provided\s+by\s+"([\w+-]+)"')


class Trial(Struct, frozen=True):
    """This is what one run of CMake has shown."""

    version: str
    switches: dict[str, str]
    """These are the project's options that are on or off, with their values."""
    downloads: list[str]
    """The project has asked for these addresses, and none was fetched."""
    missing_packages: list[str]
    failure: BuildctlError | None


def configure(context: Context, plan: Plan) -> Trial:
    """Configure a plan's one step in its sandbox, as far as that goes with no download."""
    job = for_step(plan, plan.wanted[0], {})
    fetching.run_all(fetching.downloads_of(context, job.step, job.supplies))
    install = partial(fetching.install, context, job.step)
    with (
        closing(jobs.JobPool(jobs.default_count())) as pool,
        work_folder.open_workspace(context, job, pool, install) as workspace,
    ):
        preparing.prepare(workspace, job)
        pins = PinnedDownloads(context, job.step, job.supplies)
        # CMake writes its cache even when it fails, but not if it is ended.
        server = workspace.downloads = DownloadServer(pins, workspace.world, ends_command=False)
        git_setup.install(workspace)
        failure = None
        try:
            CMakeBuilder(workspace, {}).configure("")
        except BuildctlError as error:
            failure = error
        entries = _CACHE_ENTRY.findall(_cache_text(workspace))

    values = {name: value for name, _, value in entries}
    wanted = [each.download.url for each in server.failures if isinstance(each, UnpinnedDownload)]
    packages = _MISSING_PACKAGE.findall(failure.detail if failure else "")
    return Trial(
        version=values.get("CMAKE_PROJECT_VERSION", ""),
        switches={name: value for name, kind, value in entries if kind == "BOOL"},
        downloads=list(dict.fromkeys(wanted)),
        missing_packages=list(dict.fromkeys(map("".join, packages))),
        failure=failure,
    )


def _cache_text(workspace: Workspace) -> str:
    path = workspace.world.follow(workspace.real(workspace.build_folder() / "CMakeCache.txt"))
    with suppress(OSError):
        if path and path.is_file():
            return path.read_text(errors="replace")
    return ""
