"""Finished bundles in the store, by key: the digest of a step and of the code that builds it."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

from buildctl.bundle.manifest import Component
from buildctl.core import digests, documents, files
from buildctl.core.documents import Record
from buildctl.isolation import NO_ISOLATION
from buildctl.store.context import Context

ARCHIVE = "bundle.tar.zst"
_RECORD = "result.json"
_LAYERS_THAT_MAKE_BYTES = (
    "audit",
    "builders",
    "bundle",
    "core",
    "engine",
    "inputs",
    "isolation",
    "planning",
    "recipe",
)


class Outcome(Record, frozen=True, kw_only=True):
    sha256: str
    payload: str
    """The digest of what the build made, which is all that a dependant sees."""
    components: list[Component] = []
    """The step's own, without those of what it needs."""
    warnings: list[str] = []
    isolation: str
    started: float
    finished: float

    @property
    def is_isolated(self) -> bool:
        """Tell whether the build could see only its declared inputs."""
        return self.isolation != NO_ISOLATION


class Result(Struct, frozen=True):
    archive: Path
    outcome: Outcome
    compiled: bool = False
    """Whether this call had to build it."""


def key(step_id: str) -> str:
    return digests.of_data([step_id, fingerprint()])


@cache
def fingerprint() -> str:
    """A buildctl that might make other bytes must have other keys, even if its version number is the same."""
    code = hashlib.sha256()
    for layer in _LAYERS_THAT_MAKE_BYTES:
        for name in files.names(files.PACKAGE / layer):
            if "__pycache__" not in name:
                code.update(digests.of_file(f"{files.PACKAGE}/{layer}/{name}").encode())
    return code.hexdigest()


def find(context: Context, step_id: str) -> Result | None:
    return _read(context.store.use("results", key(step_id)))


def ensure(context: Context, step_id: str, make: Callable[[Path], Outcome]) -> Result:
    """The result, which `make` writes at the path given unless another process has just done so."""
    made = []

    def create(entry: Path) -> None:
        entry.mkdir()
        made.append(make(entry / ARCHIVE))
        (entry / _RECORD).write_bytes(documents.pretty(made[0]))

    entry = context.store.ensure(
        "results", key(step_id), create, lambda entry: _read(entry) is not None
    )
    return Result(entry / ARCHIVE, made[0] if made else _outcome(entry))


def _read(entry: Path) -> Result | None:
    try:
        outcome = _outcome(entry)
        return (
            Result(entry / ARCHIVE, outcome)
            if digests.of_file(entry / ARCHIVE) == outcome.sha256
            else None
        )
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError):
        return None


def _outcome(entry: Path) -> Outcome:
    return msgspec.json.decode((entry / _RECORD).read_bytes(), type=Outcome)
