"""The agent is the program that runs in a container. It answers one request from the caller."""

import errno
import os
import pickle
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from buildctl.builders.downloads.pins import UnpinnedDownload
from buildctl.builders.jobs import JobPool
from buildctl.core import errors, files
from buildctl.core.errors import BuildctlError, MissingError
from buildctl.core.events import Reporter, Task
from buildctl.engine import lifecycle
from buildctl.engine.executors.containers import protocol
from buildctl.inputs import sdks
from buildctl.planning import versions
from buildctl.recipe.roles import CondaRole
from buildctl.store.context import Context
from buildctl.store.store import Store

_sending = threading.Lock()
_installed = threading.Semaphore(0)


def main() -> None:
    """Read a request from standard input, and write progress and the reply to standard output."""
    request = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_listen_to_caller, daemon=True).start()
    try:
        if isinstance(request, protocol.BuildRequest):
            _send(_build(request))
        else:
            _send(_find_sdk(request))
    except (BuildctlError, OSError) as cause:
        error = errors.explained(cause)
        download = error.download if isinstance(error, UnpinnedDownload) else None
        _send(
            protocol.RequestFailed(
                error.status, error.brief, error.place, error.detail, error.remedy, download
            )
        )


def _build(request: protocol.BuildRequest) -> protocol.JobFinished:
    differences = versions.differing([request.job.step])
    if differences:
        raise BuildctlError(
            "the image does not have the tools that this buildctl has",
            detail="\n".join(differences),
            remedy="install buildctl again, with the versions that it asks for",
        )
    reporter = _ForwardingReporter()
    store = _MountedStore(request.store, reporter)
    context = _ContainerContext(store, reporter, request.project, offline=True)
    pool = JobPool(request.pool_size, request.pool_folder)
    result = lifecycle.run(context, request.job, pool, _install)
    return protocol.JobFinished(result.outcome, result.compiled)


def _find_sdk(request: protocol.SdkRequest) -> protocol.SdkSearched:
    context = Context(Store(Path(tempfile.mkdtemp())), project=request.project, offline=True)
    wanted = [(request.name, version_range) for version_range in request.ranges]
    try:
        return protocol.SdkSearched(sdks.locate(context, wanted, {})[request.name])
    except MissingError:
        return protocol.SdkSearched(None)


def _install(role: CondaRole) -> None:
    """Have the caller install a role's packages, since a container has no network."""
    _send(protocol.InstallWanted(role))
    _installed.acquire()


def _listen_to_caller() -> None:
    while os.read(sys.stdin.fileno(), 1) == protocol.INSTALLED:
        _installed.release()
    # A container is the engine's child and not the caller's, so nothing else would end it.
    os._exit(130)


def _send(message: protocol.Message) -> None:
    with _sending:
        sys.stdout.buffer.write(protocol.encode_message(message))
        sys.stdout.buffer.flush()


class _ContainerContext(Context, frozen=True):
    def require_network(self, what: str) -> None:
        raise BuildctlError(f"{what} has changed or gone since it was fetched", remedy="run again")


class _MountedStore(Store):
    """Its entries are separate mounts, and nothing can be renamed from one mount to another."""

    def discard(self, path: Path) -> None:
        if not path.exists():
            return
        doomed = path.with_name(f".{os.urandom(8).hex()}.discarded")
        try:
            path.rename(doomed)
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
            # A mount itself cannot go, so it is emptied.
            for child in path.iterdir():
                files.remove(child)
        files.remove(doomed)


class _ForwardingReporter(Reporter):
    """This hands everything on to the caller's reporter."""

    def __init__(self) -> None:
        self._numbers = count()

    @contextmanager
    def task(self, title: str, *, in_bytes: bool = False) -> Iterator[Task]:
        number = next(self._numbers)
        _send(protocol.TaskStarted(number, title))
        yield _ForwardingTask(number)
        _send(protocol.TaskFinished(number))

    def log(self, line: str) -> None:
        _send(protocol.LogMessage("log", line))

    def note(self, message: str) -> None:
        _send(protocol.LogMessage("note", message))

    def warn(self, message: str) -> None:
        _send(protocol.LogMessage("warn", message))


class _ForwardingTask(Task):
    def __init__(self, number: int) -> None:
        self._number = number

    def update(self, done: int, total: int | None = None) -> None:
        _send(protocol.TaskProgress(self._number, done, total))
