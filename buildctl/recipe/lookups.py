"""`$(name)`: a look-up and nothing more. `$$(` stands for a plain `$(`, and `${…}` is left for CMake."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from buildctl.core.errors import UsageError, suggest
from buildctl.recipe.text import place_of, placed

MAX_LENGTH = 1 << 17
_LOOKUP = re.compile(r"\$\$\(|\$\(([^()]*)\)")


def fill(data: Any, values: Mapping[str, str], later: Collection[str] | None = ()) -> Any:
    """Fill in what is known now, throughout plain data. Names in `later` stay as they are; with None, all others do."""
    if isinstance(data, dict):
        return {fill(key, values, later): fill(value, values, later) for key, value in data.items()}
    if isinstance(data, list):
        return [fill(item, values, later) for item in data]
    if not isinstance(data, str) or "$(" not in data:
        return data
    length = len(data)

    def replace(match: re.Match[str]) -> str:
        nonlocal length
        name = match[1]
        if name is None or (name not in values and (later is None or name in later)):
            return match[0]
        if name not in values:
            raise _unknown(name, data, [*values, *(later or ())])
        if (length := length + len(values[name])) > MAX_LENGTH:
            raise UsageError(
                f"look-ups make this text longer than {MAX_LENGTH:,} characters",
                place=place_of(data),
            )
        return values[name]

    return placed(_LOOKUP.sub(replace, data), place_of(data))


def finish(text: str, values: Mapping[str, str]) -> str:
    """The text as it is used, with every look-up filled in."""

    def replace(match: re.Match[str]) -> str:
        if match[1] is not None and match[1] not in values:
            raise _unknown(match[1], text, values)
        return "$(" if match[1] is None else values[match[1]]

    return placed(_LOOKUP.sub(replace, text), place_of(text))


def _unknown(name: str, text: str, known: Collection[str]) -> UsageError:
    return UsageError(
        f"`$({name})` is not known here",
        place=place_of(text),
        remedy=f"{suggest(name, known)}\nwrite `$$(` if you mean the text `$(`",
    )
