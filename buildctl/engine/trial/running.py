"""This module runs one trial in a build's sandbox."""

import json
import re
import textwrap
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from buildctl.builders import failures, file_api, jobs
from buildctl.builders.cmake import CMakeBuilder
from buildctl.builders.downloads import git_setup
from buildctl.builders.downloads.serving import DownloadServer
from buildctl.builders.workspace import Workspace
from buildctl.core.errors import BuildctlError
from buildctl.engine import fetching, preparing, work_folder
from buildctl.engine.job import for_step
from buildctl.engine.trial import features
from buildctl.engine.trial.downloads import TrialDownloads
from buildctl.engine.trial.stand_ins import StandIns
from buildctl.engine.trial.trace import Stop, Trace
from buildctl.inputs.project_downloads.fetching import UnlistedAddress
from buildctl.planning.plan import Plan
from buildctl.recipe.step import Download
from buildctl.store.context import Context

_CACHE_ENTRY = re.compile(r"(?m)^([\w.+-]+):(\w+)=(.*)$")
_DOWNLOAD_STEP = "-download.rule"
_TYPES_OF_FILES = ("EXECUTABLE", "SHARED_LIBRARY", "STATIC_LIBRARY")


@dataclass
class Trial:
    """This is what one run of CMake has shown."""

    trace: Trace
    values: dict[str, str]
    """These are the entries of CMake's cache."""
    switches: dict[str, str]
    """These are the entries that are on or off."""
    failure: BuildctlError | None
    stops: list[Stop]
    packages_not_found: list[str]
    """CMake has said that these are missing, whether or not the project can do without them."""
    log: str
    """This is the path of the file with CMake's output."""
    unlisted: list[str] = field(default_factory=list)
    """The project has asked for these addresses, and the recipe does not list them."""
    downloads: list[Download] = field(default_factory=list)
    """These were fetched."""
    download_failure: BaseException | None = None
    # The rest is known only if CMake has finished.
    features: list[str] = field(default_factory=list)
    installs: bool = False
    outputs: dict[str, str] = field(default_factory=dict)
    """Each program or library stands here with its type, by its path in the build folder."""

    @property
    def compiles(self) -> bool:
        """Tell whether the project has enabled C or C++."""
        return "CMAKE_C_FLAGS" in self.values or "CMAKE_CXX_FLAGS" in self.values

    @property
    def first_error(self) -> str:
        """Return one line that says why the trial has failed."""
        assert self.failure
        lines = [line for line in self.failure.detail.splitlines() if "error:" in line]
        if self.failure.detail:
            lines += [stop.message for stop in self.stops]
        return textwrap.shorten([*lines, self.failure.brief][0], 200)


def configure(
    context: Context,
    plan: Plan,
    pins: dict[str, Download],
    stand_ins: StandIns,
    *,
    compile_samples: bool = False,
) -> Trial:
    """Configure a plan's one step. `pins` has those of earlier trials, and gets any new ones."""
    job = for_step(plan, plan.wanted[0], {})
    fetching.run_all(fetching.downloads_of(context, job.step, job.supplies))
    install = partial(fetching.install, context, job.step)
    title = f"try {job.step.recipe.name} with {job.step.recipe.compiler}"
    with (
        closing(jobs.JobPool(jobs.default_count())) as pool,
        work_folder.open_workspace(context, job, pool, install) as workspace,
        context.reporter.task(title) as workspace.task,
        ExitStack() as stack,
    ):
        preparing.prepare(workspace, job)
        downloads = TrialDownloads(context, job, pins)
        # CMake writes its cache even when it fails, but not if it is ended.
        server = workspace.downloads = DownloadServer(
            downloads, workspace.world, ends_command=False
        )
        git_setup.install(workspace)
        stack.enter_context(git_setup.marked_as_checkouts(workspace))
        trial = _run_cmake(workspace, stand_ins)
        if not trial.failure:
            answers = file_api.Answers(workspace.real(workspace.build_folder()))
            _describe_build(trial, answers)
            _run_download_steps(workspace, answers)
            if compile_samples:
                trial.failure = _compile_samples(workspace)

    trial.downloads = sorted(downloads.used, key=lambda each: each.title)
    for failure in server.failures:
        if not isinstance(failure, UnlistedAddress):
            trial.download_failure = failure
        elif failure.address not in trial.unlisted:
            trial.unlisted.append(failure.address)
    return trial


def _run_cmake(workspace: Workspace, stand_ins: StandIns) -> Trial:
    build = workspace.build_folder()
    trace_file = workspace.root / "trace.json"
    options = ["--trace-expand", "--trace-format=json-v1", f"--trace-redirect={trace_file}"]
    file_api.ask(workspace.real(build), about_targets=True)
    failure = None
    try:
        CMakeBuilder(workspace, stand_ins.place(workspace)).configure("", options)
    except BuildctlError as error:
        failure = error
    trace = Trace(_read(workspace, trace_file), partial(_read, workspace))
    # The file API gives no answer after a failure.
    entries = _CACHE_ENTRY.findall(_read(workspace, build / "CMakeCache.txt"))
    output = workspace.log.read_text(errors="replace")
    return Trial(
        trace=trace,
        values={name: value for name, _, value in entries},
        switches={name: value for name, kind, value in entries if kind == "BOOL"},
        failure=failure,
        stops=trace.stops(output),
        packages_not_found=failures.missing_packages(output),
        log=str(workspace.log),
    )


def _describe_build(trial: Trial, answers: file_api.Answers) -> None:
    trial.features = features.of_project(answers)
    trial.installs = answers.has_install_rules
    for target in answers.targets:
        if target["type"] in _TYPES_OF_FILES:
            trial.outputs[target["artifacts"][0]["path"]] = target["type"]


def _run_download_steps(workspace: Workspace, answers: file_api.Answers) -> None:
    """ExternalProject downloads while building, so that step is run, but not what it waits for."""
    build = workspace.build_folder()
    run = partial(workspace.run, title="downloading", cwd=build, may_compile=False)
    for target in answers.targets:
        for source in target.get("sources", []):
            if source["path"].endswith(_DOWNLOAD_STEP):
                stamp = source["path"].removesuffix(".rule").removeprefix(f"{build}/")
                # The server has noted what was asked for, and the other steps may ask for more.
                with suppress(BuildctlError):
                    run(["sh", "-c", run(["ninja", "-t", "commands", "-s", stamp])])


def _compile_samples(workspace: Workspace) -> BuildctlError | None:
    """Compile one source for each set of flags, and every source in which a warning is an error."""
    build = workspace.build_folder()
    samples = {}
    for entry in json.loads(_read(workspace, build / "compile_commands.json") or "[]"):
        output = entry["output"].removeprefix(f"{build}/")
        flags = entry["command"].partition(" -o ")[0]
        samples[output if "-Werror" in flags.split() else flags] = output
    try:
        if samples:
            workspace.run(["ninja", "--", *samples.values()], title="compiling", cwd=build)
    except BuildctlError as error:
        return error
    return None


def _read(workspace: Workspace, seen: Path) -> str:
    """Return the text of a file of the build's, or nothing."""
    path = workspace.world.follow(workspace.real(seen))
    with suppress(OSError):
        if path and path.is_file():
            return path.read_text(errors="replace")
    return ""
