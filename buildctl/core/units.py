"""Sizes, ages and versions, as people write them."""

import re

from buildctl.core.errors import UsageError

_SIZE = re.compile(r"(\d+(?:\.\d+)?)\s*([kmgt]?)(i?)b?", re.IGNORECASE)


def parse_size(text: str, place: str = "") -> int:
    """`20MB` is 20,000,000 bytes and `20MiB` is 20 × 2²⁰."""
    match = _SIZE.fullmatch(text.strip())
    if not match:
        raise UsageError(
            f"`{text}` is not a size", place=place, remedy="write it like 500MB or 2GiB"
        )
    number, prefix, binary = match.groups()
    return int(float(number) * (1024 if binary else 1000) ** " kmgt".index(prefix.lower() or " "))


def parse_age(text: str) -> float:
    """In seconds. A bare number is days."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([smhdw]?)", text.strip().lower())
    if not match:
        raise UsageError(f"`{text}` is not an age", remedy="write it like 12h or 30d")
    return float(match[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}[match[2] or "d"]


def format_size(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 1000:
            return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:.1f} TB"


def version_key(text: str) -> tuple[int, ...]:
    """The numbers in a version, so that 2.9 sorts before 2.28."""
    return tuple(int(number) for number in re.findall(r"\d{1,18}", text))
