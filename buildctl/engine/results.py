"""This module keeps finished bundles in the store, under a digest of their step and of buildctl."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

from buildctl.bundle import debug
from buildctl.core import digests, documents, files
from buildctl.core.documents import Record
from buildctl.isolation import NO_ISOLATION
from buildctl.store.context import Context

ARCHIVE = "bundle.tar.zst"
DEBUG = ARCHIVE + debug.SUFFIX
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
    """This is what is known of a bundle without opening it."""

    sha256: str
    payload: str
    """This is the digest of what the build made, which is all that a dependant sees."""
    debug: str = ""
    """This is the sha256 of the debug file, if there is one."""
    warnings: list[str] = []
    compiler_warnings: list[str] = []
    isolation: str
    started: float
    finished: float

    @property
    def is_isolated(self) -> bool:
        """Tell whether the build could see only its declared inputs."""
        return self.isolation != NO_ISOLATION


class Result(Struct, frozen=True):
    """This is a bundle in the store."""

    archive: Path
    outcome: Outcome
    compiled: bool = False
    """This is set if this call had to compile for it."""

    @property
    def debug(self) -> Path | None:
        """Return the debug file beside the archive, if the bundle has one."""
        return debug.path_of(self.archive) if self.outcome.debug else None


def key(step_id: str) -> str:
    """Return the name of a step's result, in the store and in shared caches."""
    return digests.of_data([step_id, fingerprint()])


@cache
def fingerprint() -> str:
    """Return a digest of the code, which may make other bytes under the same version number."""
    code = hashlib.sha256()
    for layer in _LAYERS_THAT_MAKE_BYTES:
        for name in files.names(files.PACKAGE / layer):
            if "__pycache__" not in name:
                code.update(digests.of_file(f"{files.PACKAGE}/{layer}/{name}").encode())
    return code.hexdigest()


def find(context: Context, step_id: str) -> Result | None:
    """Return a step's result if the store has it whole."""
    return _read(context.store.use("results", key(step_id)))


def ensure(context: Context, step_id: str, make: Callable[[Path], Outcome]) -> Result:
    """Return a step's result, which `make` writes unless another process has just done so.

    `make` is given the archive's path, and puts any debug file beside it.
    """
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
        result = Result(entry / ARCHIVE, outcome)
        if digests.of_file(result.archive) != outcome.sha256:
            return None
        if result.debug and digests.of_file(result.debug) != outcome.debug:
            return None
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError):
        return None
    return result


def _outcome(entry: Path) -> Outcome:
    return msgspec.json.decode((entry / _RECORD).read_bytes(), type=Outcome)
