"""This module reads and writes sizes, ages and versions as people do."""

import re

from buildctl.core.errors import UsageError

_SIZE = re.compile(r"(\d+(?:\.\d+)?)\s*([kmgt]?)(i?)b?", re.IGNORECASE)
_POWERS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def parse_size(text: str, place: str = "") -> int:
    """Return a size in bytes. `20MB` is 20,000,000 bytes, and `20MiB` is 20 × 2²⁰."""
    match = _SIZE.fullmatch(text.strip())
    if not match:
        raise UsageError(
            f"`{text}` is not a size", place=place, remedy="write it like 500MB or 2GiB"
        )
    number, prefix, binary = match.groups()
    base = 1024 if binary else 1000
    return int(float(number) * base ** _POWERS[prefix.lower()])


def parse_age(text: str) -> float:
    """Return an age in seconds. A bare number counts days."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([smhdw]?)", text.strip().lower())
    if not match:
        raise UsageError(f"`{text}` is not an age", remedy="write it like 12h or 30d")
    number, unit = match.groups()
    return float(number) * _SECONDS[unit or "d"]


def format_size(size: float) -> str:
    """Return a number of bytes in the largest unit that suits it."""
    if size < 1000:
        return f"{size:.0f} B"
    for unit in ("kB", "MB", "GB"):
        size /= 1000
        if size < 1000:
            return f"{size:.1f} {unit}"
    return f"{size / 1000:.1f} TB"


def version_key(text: str) -> tuple[int, ...]:
    """Return the numbers in a version, so that 2.9 sorts before 2.28."""
    return tuple(int(number) for number in re.findall(r"\d{1,18}", text))
