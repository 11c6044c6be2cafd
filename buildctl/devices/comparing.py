"""Whether a file of raw values is close enough to the right one."""

import math
import struct
from collections.abc import Iterator
from pathlib import Path

from buildctl.recipe.device import Output

_CODES = {
    "bytes": "B", "float64": "d", "float32": "f", "float16": "e", "bfloat16": "H",
    "int64": "q", "int32": "i", "int16": "h", "int8": "b", "uint8": "B",
}  # fmt: skip
_CHUNK = 1 << 20


def difference(found: Path, expected: Path, rule: Output) -> str:
    """What is wrong with the file, or nothing."""
    size, wanted, width = (
        found.stat().st_size,
        expected.stat().st_size,
        struct.calcsize(f"<{_CODES[rule.dtype]}"),
    )
    if size != wanted:
        return f"has {size:,} bytes, not {wanted:,}"
    if size % width:
        return f"has {size:,} bytes, which is no whole number of {rule.dtype} values"
    count, worst, example = 0, 0.0, ""
    for index, value, right in _unequal(found, expected, rule.dtype, width):
        if math.isnan(value) and math.isnan(right):
            continue
        error = abs(value - right) if math.isfinite(value) and math.isfinite(right) else math.inf
        if error == math.inf or error > rule.atol + rule.rtol * abs(right):
            count += 1
            if error > worst:
                worst, example = error, f"[{index}] is {value:.9g}, not {right:.9g}"
    if not count:
        return ""
    tolerance = (
        f" by more than atol {rule.atol:g}, rtol {rule.rtol:g}" if rule.atol or rule.rtol else ""
    )
    return f"differs in {count:,} of {size // width:,} values{tolerance}; at worst, {example}"


def _unequal(
    found: Path, expected: Path, dtype: str, width: int
) -> Iterator[tuple[int, float, float]]:
    with found.open("rb") as ours, expected.open("rb") as theirs:
        start = 0
        while chunk := ours.read(_CHUNK):
            if chunk != (right := theirs.read(_CHUNK)):
                pairs = zip(_values(chunk, dtype, width), _values(right, dtype, width), strict=True)
                yield from ((index, a, b) for index, (a, b) in enumerate(pairs, start) if a != b)
            start += len(chunk) // width


def _values(chunk: bytes, dtype: str, width: int) -> tuple[float, ...]:
    count = len(chunk) // width
    values = struct.unpack(f"<{count}{_CODES[dtype]}", chunk)
    if dtype == "bfloat16":  # The upper half of a float32.
        return struct.unpack(
            f"<{count}f", struct.pack(f"<{count}I", *(value << 16 for value in values))
        )
    return values
