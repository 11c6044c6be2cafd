"""Whether a file that a recipe's test wrote is close enough to the right one."""

from pathlib import Path

from buildctl.core import accuracy, tensors
from buildctl.core.accuracy import Tolerance
from buildctl.core.tensors import Tensor
from buildctl.recipe.device import Output


def difference(found: Path, expected: Path, rule: Output) -> str:
    """Return what is wrong with the file, or empty text if it is right."""
    has_minimum = rule.min_cosine is not None or rule.min_snr is not None
    atol: float | None = rule.atol
    if has_minimum and not (rule.atol or rule.rtol):
        atol = None
    tolerance = Tolerance(atol, rule.rtol, rule.min_cosine, rule.min_snr)
    measured = accuracy.compare(*_read_both(found, expected, rule.dtype), tolerance)
    if measured.failure and measured.max_error:
        return f"{measured.failure} ({measured})"
    return measured.failure


def _read_both(found: Path, expected: Path, dtype: str) -> tuple[Tensor, Tensor]:
    """Read the files. With no type named, a raw one has the type of a .npy one, or is bytes."""
    if dtype != "bytes":
        return tensors.read(found, dtype), tensors.read(expected, dtype)
    right = tensors.read(expected, tensors.read(found).dtype)
    return tensors.read(found, right.dtype), right
