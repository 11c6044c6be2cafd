"""This executor hands each job to Dask, which places it and runs it again if its worker dies."""

import os
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from buildctl.core.errors import BuildctlError, MissingError
from buildctl.engine import results, shared_objects, sharing
from buildctl.engine.executors import export, foreign_sdks
from buildctl.engine.executors.cluster import connection, placement, transfer, worker
from buildctl.engine.fetching import Downloads
from buildctl.engine.job import Job
from buildctl.engine.results import Result
from buildctl.engine.sharing import Shared
from buildctl.inputs import downloads, git, trees
from buildctl.inputs.sdks import Sdk
from buildctl.inputs.trees import Tree
from buildctl.isolation import sandbox
from buildctl.planning.plan import Plan
from buildctl.recipe import sdk
from buildctl.store.context import Context

_MOST_JOBS = 256


class ClusterExecutor:
    """This runs jobs on the workers of a Dask scheduler, which is not asked until it is needed."""

    def __init__(
        self,
        context: Context,
        address: str,
        *,
        cache: Shared | None,
        no_cache: bool,
        job_count: int | None,
        accepted_licenses: Sequence[str],
    ) -> None:
        self._context = context
        self._address = address
        self._cache = cache
        descriptions = sdk.described(context.project)
        self._settings = worker.WorkerSettings(
            fingerprint=results.fingerprint(),
            sdk_descriptions={name: path.read_bytes() for name, path in descriptions.items()},
            accepted_licenses=accepted_licenses,
            offline=context.offline,
            no_cache=no_cache,
            job_count=job_count,
        )
        self._placements: placement.Placements = {}
        self._uploads: dict[str, Any] = {}
        self._lock = threading.Lock()
        self._cancelled = threading.Event()

    def locate_sdks(
        self,
        context: Context,
        wanted: Sequence[tuple[str, str]],
        given: Mapping[str, Path],
        accepted: Collection[str],
    ) -> dict[str, Sdk]:
        """Find SDKs on this machine, or else on the workers."""

        def find(name: str, ranges: list[str]) -> Sdk | None:
            with connection.explaining_loss(self._address):
                return placement.find_sdk(self._client, self._settings, name, ranges)

        return foreign_sdks.locate(find, context, wanted, given, accepted=accepted)

    def start(self, plan: Plan, step_ids: Sequence[str]) -> int:
        """Choose the workers for each step. Dask is handed every job that is ready."""
        with connection.explaining_loss(self._address):
            self._placements = placement.place(
                self._client, self._settings, plan, step_ids, self._context.reporter
            )
        return min(len(step_ids), _MOST_JOBS)

    def downloads(self, plan: Plan, step_id: str) -> Downloads:
        """Return nothing, since workers download for themselves."""
        return {}

    def run(self, job: Job) -> Result:
        """Have a worker build the job's bundle, and bring it into the store."""
        with (
            self._context.reporter.task(f"build {job.step.title} on the cluster"),
            connection.explaining_loss(self._address),
        ):
            compiled = False
            while True:
                cache = self._cache
                try:
                    reply = self._run_on_worker(job, cache)
                    compiled |= reply.compiled
                    return replace(self._receive(job, reply, cache), compiled=compiled)
                except transfer.CacheMissError as miss:
                    self._give_up_cache(miss)

    def cancel(self) -> None:
        """Stop waiting. Jobs that have started run to their end on their workers."""
        self._cancelled.set()

    def close(self) -> None:
        """Leave the scheduler, which then forgets the tasks."""
        self._uploads.clear()
        if "_client" in vars(self):
            vars(self).pop("_client").close()

    @cached_property
    def _client(self) -> Any:
        return connection.connect(self._address)

    def _run_on_worker(self, job: Job, cache: Shared | None) -> worker.WorkerReply:
        exported = export.trimmed(job)
        in_place = {local.digest for local in job.step.compiler_folders.values()}
        local_inputs = {}
        for digest, tree in exported.supplies.trees.items():
            if digest not in in_place:
                local_inputs[digest] = self._upload_tree(tree)
        private = _private_downloads(self._context, job)
        uploaded = {path: self._upload_tree(tree) for path, tree in private.items()}
        dependencies = {}
        for step_id, result in _dependencies(job).items():
            pack = partial(transfer.pack_result, cache, step_id, result)
            dependencies[step_id] = self._upload(f"{step_id} {cache is None}", pack)

        project = shared_objects.project_of(job) if cache else ""
        cache_settings = cache.settings if cache else None
        task = worker.WorkerTask(exported, self._settings, cache_settings, project)
        workers = self._placements[job.step_id]
        arguments = (task, local_inputs, uploaded, dependencies)
        future = self._submit(job.step.title, worker.run, *arguments, workers=workers)
        reply = connection.wait_for(self._client, future, job.step.title, workers, self._cancelled)
        assert isinstance(reply, worker.WorkerReply)
        return reply

    def _receive(self, job: Job, reply: worker.WorkerReply, cache: Shared | None) -> Result:
        """Tell the user what the worker has said, and take its result into the store."""
        context = self._context
        for line in reply.recorded.lines:
            context.reporter.log(line)
        for note in reply.recorded.notes:
            context.reporter.note(f"on {reply.worker}: {note}")
        for warning in reply.recorded.warnings:
            context.reporter.warn(f"on {reply.worker}: {warning}")
        if isinstance(reply.result, BuildctlError):
            raise reply.result

        outcome = reply.result.outcome
        verb = "has built" if reply.compiled else "had"
        context.reporter.note(f"{reply.worker} {verb} {job.step.title}")
        if sandbox.is_required() and not outcome.is_isolated:
            raise MissingError(
                f"{sandbox.SWITCH} requires a sandbox, and the worker {reply.worker} has none",
                remedy="run `buildctl doctor` there",
            )
        with context.store.scratch() as scratch:
            transfer.unpack_result(cache, job.step_id, reply.result, scratch)
            return sharing.adopt(context, job.step_id, scratch, outcome)

    def _give_up_cache(self, miss: transfer.CacheMissError) -> None:
        with self._lock:
            if self._cache:
                self._cache = None
                self._context.reporter.warn(f"going on without the cache: {miss.brief}")

    def _upload_tree(self, tree: Tree) -> Any:
        return self._upload(tree.digest, partial(transfer.pack_tree, tree))

    def _upload(self, name: str, pack: Callable[[], object]) -> Any:
        """Return the future of a value that is sent once, however many jobs take it."""
        with self._lock:
            if name not in self._uploads:
                self._uploads[name] = self._submit("input", _identity, pack())
            return self._uploads[name]

    def _submit(self, title: str, *call: object, workers: list[str] | None = None) -> Any:
        return self._client.submit(*call, key=f"{title}-{os.urandom(8).hex()}", workers=workers)


def _identity(value: object) -> object:
    return value


def _dependencies(job: Job) -> dict[str, Result]:
    tools = {step_id: job.tools[name] for name, step_id in job.step.tools.items()}
    return job.needs | tools


def _private_downloads(context: Context, job: Job) -> dict[str, Tree]:
    """Fetch the sources that only the caller can, from its own disk or with a password.

    Return their entries in the store, by their path in it.
    """
    supplies = job.supplies
    entries = {}
    for source in job.step.remote_sources.values():
        if source.git:
            url = supplies.addresses.get(f"{source.git} {source.commit}", source.git)
            if _is_private([url], [source.git]):
                entry = git.checkout(context, url, source.commit, source.submodules).root.parent
                entries[f"git/{entry.name}"] = entry
        elif source.url:
            public = [source.url, *source.mirrors]
            urls = [supplies.address(url) for url in public]
            if _is_private(urls, public):
                entry = downloads.fetch(context, urls, source.sha256)
                entries[f"downloads/{entry.name}"] = entry
    return {path: trees.scan(context, entry, follow=False) for path, entry in entries.items()}


def _is_private(urls: list[str], public_urls: list[str]) -> bool:
    return urls != public_urls or any(url.startswith("file:") for url in urls)
