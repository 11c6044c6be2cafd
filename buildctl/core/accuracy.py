"""How close a result is to the right one. `buildctl test` and `buildctl profile` both judge so."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from buildctl.core import tensors
from buildctl.core.documents import Record
from buildctl.core.tensors import Tensor


@dataclass(frozen=True)
class Tolerance:
    """The limits that a result must keep. One that is None is not checked."""

    atol: float | None = None
    """Each value may be off by `atol + rtol * abs(expected)`."""
    rtol: float = 0.0
    min_cosine: float | None = None
    min_snr: float | None = None


class Accuracy(Record, frozen=True, kw_only=True, omit_defaults=False):
    """The measures of one result. All are None if its values cannot be compared."""

    max_error: float | None = None
    cosine: float | None = None
    snr: float | None = None
    """The signal-to-noise ratio in dB. It is None where there is no noise, or no signal."""
    failure: str = ""
    """What is wrong, in words that follow the result's name. It is empty for a right result."""

    def __str__(self) -> str:
        if self.max_error == 0:
            return "no error"
        measures = {
            "largest error {:.3g}": self.max_error,
            "cosine {:.6f}": self.cosine,
            "SNR {:.1f} dB": self.snr,
        }
        return ", ".join(text.format(x) for text, x in measures.items() if x is not None)


def compare(found: Tensor, expected: Tensor, tolerance: Tolerance) -> Accuracy:
    """Measure one tensor against another, which may have another type."""
    if found.shape is not None and expected.shape not in (None, found.shape):
        return Accuracy(failure=f"has the shape {[*found.shape]}, not {[*expected.shape]}")
    size = len(found.data)
    if found.dtype == expected.dtype and size != len(expected.data):
        return Accuracy(failure=f"has {size:,} bytes, not {len(expected.data):,}")
    for tensor in (found, expected):
        if len(tensor.data) % tensors.element_size(tensor.dtype):
            brief = f"has {len(tensor.data):,} bytes"
            return Accuracy(failure=f"{brief}, which is no whole number of {tensor.dtype} values")
    if found.size != expected.size:
        return Accuracy(failure=f"has {found.size:,} values, not {expected.size:,}")
    if found.dtype.startswith("complex") != expected.dtype.startswith("complex"):
        return Accuracy(failure=f"has the type {found.dtype}, not {expected.dtype}")
    if (found.dtype, found.data) == (expected.dtype, expected.data):
        return Accuracy(max_error=0.0, cosine=1.0)
    return measure(found.values(), expected.values(), tolerance)


def measure(found: Iterable[float], expected: Iterable[float], tolerance: Tolerance) -> Accuracy:
    """Measure values against as many right ones. A NaN or an infinity must be matched exactly."""
    atol = math.inf if tolerance.atol is None else tolerance.atol
    count = wrong = 0
    max_error = worst_error = noise = signal = power = product = 0.0
    example = ""
    for value, right in zip(found, expected, strict=True):
        error = _error(value, right)
        if error == math.inf or error > atol + tolerance.rtol * abs(right):
            wrong += 1
            if error > worst_error:
                worst_error = error
                example = f"[{count}] is {value:.9g}, not {right:.9g}"
        if math.isfinite(right):
            noise += error * error
            signal += right * right
            power += value * value
            product += value * right
        max_error = max(max_error, error)
        count += 1

    failure = ""
    if wrong:
        allowed = _allowance(tolerance)
        failure = f"differs in {wrong:,} of {count:,} values{allowed}; at worst, {example}"
    if max_error == math.inf:
        return Accuracy(failure=failure)
    if not max_error:
        return Accuracy(max_error=0.0, cosine=1.0)
    norms = math.sqrt(signal) * math.sqrt(power)
    cosine = min(product / norms, 1.0) if norms else 0.0
    snr = 10 * (math.log10(signal) - math.log10(noise)) if signal and noise else None
    failure = failure or _missed_minimum(cosine, snr, tolerance)
    return Accuracy(max_error=max_error, cosine=cosine, snr=snr, failure=failure)


def _error(value: float, right: float) -> float:
    if value == right or (math.isnan(value) and math.isnan(right)):
        return 0.0
    if math.isfinite(value) and math.isfinite(right):
        return float(abs(value - right))
    return math.inf


def _allowance(tolerance: Tolerance) -> str:
    if not (tolerance.atol or tolerance.rtol):
        return ""
    return f" by more than atol {tolerance.atol or 0:g}, rtol {tolerance.rtol:g}"


def _missed_minimum(cosine: float, snr: float | None, tolerance: Tolerance) -> str:
    # The comparisons are negated so that a sum that overflowed to NaN fails them.
    if tolerance.min_cosine is not None and not cosine >= tolerance.min_cosine:
        return f"has a cosine similarity below {tolerance.min_cosine:g}"
    if tolerance.min_snr is not None and (snr is None or not snr >= tolerance.min_snr):
        return f"has a signal-to-noise ratio below {tolerance.min_snr:g} dB"
    return ""
