"""These are the requests that go into a container, and the messages that come out of it.

Requests are pickled, which keeps each text's place in its recipe. Messages are lines of JSON,
since builds run in the container and so nothing from there may be unpickled.
"""

import io
import pickle
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from buildctl.builders.downloads.pins import UnpinnedDownload
from buildctl.core import documents
from buildctl.core.errors import BuildctlError, MissingError, UsageError
from buildctl.engine.job import Job
from buildctl.engine.results import Outcome
from buildctl.inputs.sdks import Sdk
from buildctl.recipe.roles import CondaRole
from buildctl.recipe.step import Download

INSTALLED = b"\n"
"""The caller sends this once it has done what an `InstallWanted` asks."""

_PREFIX = b"buildctl "
_ERRORS = {kind.status: kind for kind in (BuildctlError, UsageError, MissingError)}


class BuildRequest(Struct, frozen=True):
    """This asks a container to run a job."""

    project: Path
    store: Path
    job: Job
    pool_folder: Path
    pool_size: int


class SdkRequest(Struct, frozen=True):
    """This asks a container to look for an SDK in its image."""

    project: Path
    name: str
    ranges: list[str]


class TaskStarted(Struct, tag=True):
    """The container has begun something whose progress is shown."""

    number: int
    title: str


class TaskProgress(Struct, tag=True):
    """A task has come this far."""

    number: int
    done: int
    total: int | None


class TaskFinished(Struct, tag=True):
    """A task has ended well."""

    number: int


class LogMessage(Struct, tag=True):
    """This is a text for the user. Its level names the reporter's method that takes it."""

    level: Literal["log", "note", "warn"]
    text: str


class InstallWanted(Struct, tag=True):
    """The build waits for the packages with this role."""

    role: CondaRole


class JobFinished(Struct, tag=True):
    """The job's result is in the container's store."""

    outcome: Outcome
    compiled: bool


class SdkSearched(Struct, tag=True):
    """This answers an `SdkRequest`."""

    sdk: Sdk | None


class RequestFailed(Struct, tag=True):
    """The request has ended with this error."""

    status: int
    brief: str
    place: str
    detail: str
    remedy: str
    download: Download | None = None
    """This is set if the build has ended at a download that its step does not pin."""

    def as_error(self) -> BuildctlError:
        """Return the error as it was raised in the container."""
        if self.download:
            return UnpinnedDownload.of(self.download)
        kind = _ERRORS.get(self.status, BuildctlError)
        return kind(self.brief, place=self.place, detail=self.detail, remedy=self.remedy)


ContainerRequest = BuildRequest | SdkRequest
Progress = TaskStarted | TaskProgress | TaskFinished | LogMessage
Reply = JobFinished | SdkSearched
Message = Progress | InstallWanted | Reply | RequestFailed


def encode_request(request: ContainerRequest) -> bytes:
    """Return a request in the form that `pickle.load` reads in the container."""
    buffer = io.BytesIO()
    _PortablePickler(buffer, protocol=5).dump(request)
    return buffer.getvalue()


def encode_message(message: Message) -> bytes:
    """Return a message as one line."""
    return _PREFIX + documents.compact(message) + b"\n"


def decode_message(line: bytes) -> Message | None:
    """Return the message in a line, or None for other output, such as an image's greeting."""
    if not line.startswith(_PREFIX):
        return None
    decoder = msgspec.json.Decoder(Message, dec_hook=lambda kind, text: kind(text))
    try:
        message: Message = decoder.decode(line.removeprefix(_PREFIX))
    except ValueError:
        return None
    return message


class _PortablePickler(pickle.Pickler):
    """The image may have another version of Python, and pathlib's classes move between those."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Path):
            return _path, (str(value),)
        return NotImplemented


def _path(text: str) -> Path:
    return Path(text)
