"""Guesses at how long compiling takes. No clock is read, so what they decide is the same on every machine."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

_BYTES_A_SECOND_OF_C = 55_000
_BYTES_A_SECOND_OF_CPP = 12_000
_SECONDS_OF_CPP_HEADERS = 0.9


class Time(NamedTuple):
    seconds: float
    shared: float
    """The part that goes to headers, which files that are compiled together spend once."""


def estimate(path: str, size: int, measured: Mapping[str, float]) -> Time:
    """`measured` is the recipe's `seconds`."""
    is_cpp = not path.endswith(".c")
    headers, pace = (_SECONDS_OF_CPP_HEADERS, _BYTES_A_SECOND_OF_CPP) if is_cpp else (0, _BYTES_A_SECOND_OF_C)
    ends = (end for end in measured if path.endswith(f"/{end}"))
    seconds = measured.get(max(ends, key=len, default=""), headers + size / pace)
    return Time(seconds, min(headers, 0.85 * seconds))


def together(times: Sequence[Time]) -> float:
    return max(time.shared for time in times) + sum(time.seconds - time.shared for time in times)
