"""These functions run on a Dask worker, in that machine's own store."""

import asyncio
import atexit
import functools
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from distributed import get_worker
from msgspec.structs import replace

from buildctl.builders.jobs import JobPool, default_count
from buildctl.core import errors, files
from buildctl.core.errors import BuildctlError, MissingError
from buildctl.core.events import Reporter
from buildctl.engine import execution, fetching, lifecycle, results
from buildctl.engine.executors.cluster import transfer
from buildctl.engine.executors.cluster.transfer import PackedResult, PackedTree
from buildctl.engine.job import Job
from buildctl.engine.results import Result
from buildctl.engine.sharing import Shared
from buildctl.inputs import sdks, trees
from buildctl.inputs.sdks import Sdk
from buildctl.inputs.supplies import Supplies
from buildctl.planning import versions
from buildctl.planning.plan import Plan
from buildctl.recipe.reading import shown
from buildctl.recipe.step import Step
from buildctl.remotes.cache import CacheSettings
from buildctl.store.context import Context, opened
from buildctl.store.fresh import fresh_store

_making_pool = threading.Lock()


@dataclass(frozen=True)
class WorkerSettings:
    """This is what a worker takes from the caller's arguments and project."""

    fingerprint: str
    sdk_descriptions: dict[str, bytes]
    accepted_licenses: Sequence[str]
    offline: bool
    no_cache: bool
    job_count: int | None


@dataclass(frozen=True)
class WorkerInventory:
    """This is a worker's answer about what it could build."""

    differences: list[str]
    """These are the reasons why it would not make the same bytes as the caller."""
    sdks: list[Sdk] = field(default_factory=list)
    compiler_digests: set[str] = field(default_factory=set)
    """These are the digests of the user's own compilers that it has."""


# Dask logs the arguments of a task that fails, and these hold private values.
@dataclass(frozen=True, repr=False)
class WorkerTask:
    """This is a job, with how the caller wants it to be run."""

    job: Job
    settings: WorkerSettings
    cache: CacheSettings | None
    project: str
    """The cache has the job's compiled objects under this name."""


class RecordingReporter(Reporter):
    """This keeps what a job reports, which goes to the caller when the job has ended."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.originals: dict[str, str] = {}
        """The path of each copy of a local input leads to the path that the caller knows."""

    def log(self, line: str) -> None:
        """Keep a line of the build's log."""
        self.lines.append(self.with_callers_paths(line))

    def note(self, message: str) -> None:
        """Keep a note."""
        self.notes.append(message)

    def warn(self, message: str) -> None:
        """Keep a warning."""
        self.warnings.append(message)

    def with_callers_paths(self, text: str) -> str:
        """Replace the paths of this worker's copies with those of the caller's files."""
        for copy, original in self.originals.items():
            text = text.replace(copy, original)
        return text


@dataclass(frozen=True)
class WorkerReply:
    """This is what a worker returns for a task."""

    worker: str
    result: PackedResult | BuildctlError
    compiled: bool
    recorded: RecordingReporter


async def inventory(
    settings: WorkerSettings,
    steps: list[Step],
    wanted_sdks: list[list[tuple[str, str]]],
    compiler_folders: list[Path],
) -> WorkerInventory:
    """Tell whether this worker suits the steps, and which of the SDKs and compilers it has."""

    def look() -> WorkerInventory:
        differences = _differences(settings, steps)
        if differences:
            return WorkerInventory(differences)
        found = WorkerInventory([])
        with _context_for(settings, Reporter()) as context:
            for wanted in wanted_sdks:
                with suppress(MissingError):
                    located = sdks.locate(context, wanted, {}, accepted=settings.accepted_licenses)
                    found.sdks.extend(replace(sdk, files={}) for sdk in located.values())
            for folder in filter(Path.exists, compiler_folders):
                found.compiler_digests.add(trees.scan(context, folder).digest)
        return found

    # Dask calls this in the worker's main thread, which must go on answering meanwhile.
    return await asyncio.to_thread(look)


def run(
    task: WorkerTask,
    local_inputs: Mapping[str, PackedTree],
    downloads: Mapping[str, PackedTree],
    dependencies: Mapping[str, PackedResult],
) -> WorkerReply:
    """Run a task. An error is returned and not raised, which keeps it out of Dask's logs.

    `downloads` are entries of the caller's store, by their path in it.
    """
    name = str(get_worker().name)
    reporter = RecordingReporter()
    try:
        _require_same_tools(task)
        with _context_for(task.settings, reporter) as context, ExitStack() as stack:
            scratch = stack.enter_context(context.store.scratch())
            cache = Shared(context, task.cache) if task.cache else None
            building = context
            if task.settings.no_cache:
                building = stack.enter_context(fresh_store(context, scratch / "store"))
            result = _find(building, task.job)
            if result is None:
                _store_downloads(context, downloads)
                job = _with_own_supplies(context, task.job, local_inputs, scratch)
                job = _with_own_dependencies(context, job, cache, dependencies, scratch)
                for digest, original in task.job.supplies.trees.items():
                    reporter.originals[shown(job.supplies.trees[digest].root)] = str(original.root)
                build = partial(_build, building, job, task.settings.job_count)
                result = cache.with_objects(job, build, task.project) if cache else build()
            warnings = list(map(reporter.with_callers_paths, result.outcome.compiler_warnings))
            result = replace(result, outcome=replace(result.outcome, compiler_warnings=warnings))
            packed = transfer.pack_result(cache, task.job.step_id, result)
    except (BuildctlError, OSError) as cause:
        error = errors.explained(cause)
        error.detail = reporter.with_callers_paths(error.detail)
        error.remedy = f"{error.remedy}\nthis happened on the worker {name}".strip()
        return WorkerReply(name, error, False, reporter)
    return WorkerReply(name, packed, result.compiled, reporter)


def _find(context: Context, job: Job) -> Result | None:
    found, _ = execution.survey(context, Plan(job.steps, [job.step_id], job.supplies))
    return found.get(job.step_id)


def _build(context: Context, job: Job, job_count: int | None) -> Result:
    fetching.run_all(fetching.downloads_of(context, job.step, job.supplies))
    with _making_pool:
        pool = _pool(job_count)
    return lifecycle.run(context, job, pool, partial(fetching.install, context, job.step))


def _store_downloads(context: Context, downloads: Mapping[str, PackedTree]) -> None:
    def is_whole(digest: str, entry: Path) -> bool:
        return trees.scan(context, entry, follow=False).digest == digest

    for path, packed in downloads.items():
        kind, name = path.split("/")
        unpack = partial(transfer.unpack_tree, packed)
        context.store.ensure(kind, name, unpack, partial(is_whole, packed.tree.digest))


def _with_own_supplies(
    context: Context, job: Job, local_inputs: Mapping[str, PackedTree], scratch: Path
) -> Job:
    """Return the job with this machine's SDKs, and with copies of the caller's files."""
    supplies = Supplies(trees=dict(job.supplies.trees), values=job.supplies.values)
    for digest, packed in local_inputs.items():
        path = scratch / "inputs" / digest / packed.tree.root.name
        supplies.trees[digest] = transfer.unpack_tree(packed, path)
    pins = job.step.sdks
    wanted = [(name, pin.version) for name, pin in pins.items()]
    for name, sdk in sdks.locate(context, wanted, {}).items():
        if sdk.pin.digest != pins[name].digest:
            raise BuildctlError(f"{sdk.path} changed during the build", remedy="run again")
        supplies.sdks[sdk.pin.digest] = sdk
    return replace(job, supplies=supplies)


def _with_own_dependencies(
    context: Context,
    job: Job,
    cache: Shared | None,
    dependencies: Mapping[str, PackedResult],
    scratch: Path,
) -> Job:
    """Return the job with the very bundles that the caller has, as files of this machine."""
    here = {}
    for step_id, packed in dependencies.items():
        stored = results.find(context, step_id)
        if stored and stored.outcome.sha256 == packed.outcome.sha256:
            here[step_id] = replace(stored, outcome=packed.outcome)
        else:
            here[step_id] = transfer.unpack_result(cache, step_id, packed, scratch / step_id)
    needs = {step_id: here[step_id] for step_id in job.needs}
    tools = {name: here[step_id] for name, step_id in job.step.tools.items()}
    return replace(job, needs=needs, tools=tools)


def _require_same_tools(task: WorkerTask) -> None:
    """A worker that joined after the call began has not been asked for its inventory."""
    differences = _differences(task.settings, [task.job.step])
    if differences:
        raise BuildctlError(
            f"cannot build {task.job.step.title}: {'; '.join(differences)}", remedy="run again"
        )


def _differences(settings: WorkerSettings, steps: list[Step]) -> list[str]:
    if results.fingerprint() != settings.fingerprint:
        return ["it has another buildctl"]
    return versions.differing(steps)


@contextmanager
def _context_for(settings: WorkerSettings, reporter: Reporter) -> Iterator[Context]:
    """Yield a context whose project has the caller's descriptions of SDKs, and nothing else."""
    with (
        opened(Context(reporter=reporter, offline=settings.offline)) as context,
        context.store.scratch() as project,
    ):
        for name, content in settings.sdk_descriptions.items():
            files.write(project / "toolchains/sdks" / f"{name}.yaml", content)
        yield replace(context, project=project)


@functools.cache
def _pool(job_count: int | None) -> JobPool:
    """Return the one pool for all the jobs that the worker's threads run at a time."""
    pool = JobPool(job_count or default_count())
    atexit.register(pool.close)
    return pool
