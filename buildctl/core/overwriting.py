"""The check that keeps a command from writing its results over its own inputs."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from buildctl.core.errors import UsageError


def refuse(outputs: Mapping[str, Path | None], inputs: Iterable[Path]) -> None:
    """Raise an error if an output, given by its option, is an input or another output."""
    taken = {_identity(path): f"the input {path}" for path in inputs}
    for option, path in outputs.items():
        if path is None:
            continue
        identity = _identity(path)
        if identity in taken:
            raise UsageError(
                f"{option} {path} would overwrite {taken[identity]}",
                remedy=f"give {option} another name",
            )
        taken[identity] = f"the output of {option}"


def _identity(path: Path) -> object:
    """Return a value that is equal for all names of one file, whether or not it exists yet."""
    if not path.exists():
        return path.resolve()
    status = path.stat()
    return status.st_dev, status.st_ino
