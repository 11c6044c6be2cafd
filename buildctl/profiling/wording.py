"""Numbers and lists as the reports word them."""

from collections.abc import Sequence

from buildctl.profiling.results import INSTRUCTIONS, MICROSECONDS, Event


def amount(value: float, unit: str) -> str:
    """Return a value with its unit, in a form that is easy to read whatever its size."""
    if unit == MICROSECONDS:
        return _duration(value)
    number = f"{value:,.0f}"
    for size, prefix in ((1e6, "M"), (1e9, "G"), (1e12, "T")):
        if value >= size:
            number = f"{value / size:.2f} {prefix}"
    if unit in ("count", ""):
        return number
    return f"{number} {unit}"


def figure(value: float, unit: str) -> str:
    """Return an amount for a table, where the word `instructions` would fill every line."""
    if unit == INSTRUCTIONS:
        return amount(value, "")
    return amount(value, unit)


def _duration(microseconds: float) -> str:
    if microseconds >= 1e6:
        return f"{microseconds / 1e6:,.2f} s"
    if microseconds >= 1e5:
        return f"{microseconds / 1e3:.0f} ms"
    if microseconds >= 100 or not microseconds:
        return f"{microseconds:,.0f} µs"
    if microseconds >= 10:
        return f"{microseconds:.1f} µs"
    return f"{microseconds:.2f} µs"


def counted(count: int, noun: str) -> str:
    """Return text such as `1 layer` or `21 layers`."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(items: Sequence[str], most: int = 3) -> str:
    """Return the first few items, and how many more there are."""
    text = ", ".join(items[:most])
    if len(items) > most:
        text += f" and {len(items) - most} more"
    return text


def spread(event: Event) -> str:
    """Return text such as `±1.6%`, or empty text if the event has only one sample."""
    if len(event.samples) < 2 or not event.median:
        return ""
    return f"±{event.spread / event.median:.1%}"


def printable(text: str) -> str:
    """Escape the control characters in a name that came from a file."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
