"""This module fills in `$(name)`, which is a look-up and nothing more.

`$$(` stands for a plain `$(`, and `${…}` is left for CMake.
"""

import re
from collections.abc import Collection, Mapping
from typing import Any

from buildctl.core.errors import UsageError, suggest
from buildctl.recipe.text import place_of, with_place

MAX_LENGTH = 1 << 17
_LOOKUP = re.compile(r"\$\$\(|\$\((?P<name>[^()]*)\)")


def fill(data: Any, values: Mapping[str, str], later: Collection[str] | None = ()) -> Any:
    """Fill in what is known now, throughout plain data.

    The names in `later` stay as they are. If it is None, every unknown name does.
    """
    if isinstance(data, dict):
        return {fill(key, values, later): fill(value, values, later) for key, value in data.items()}
    if isinstance(data, list):
        return [fill(item, values, later) for item in data]
    if isinstance(data, str) and "$(" in data:
        return _substitute(data, values, later, is_final=False)
    return data


def finish(text: str, values: Mapping[str, str]) -> str:
    """Return the text as it is used, with every look-up filled in and `$$(` made plain."""
    return _substitute(text, values, later=(), is_final=True)


def _substitute(
    text: str, values: Mapping[str, str], later: Collection[str] | None, *, is_final: bool
) -> str:
    length = len(text)

    def replace(match: re.Match[str]) -> str:
        nonlocal length
        name = match["name"]
        if name is None:
            return "$(" if is_final else match[0]
        if name not in values:
            if later is None or name in later:
                return match[0]
            raise UsageError(
                f"`$({name})` is not known here",
                place=place_of(text),
                remedy=f"{suggest(name, [*values, *later])}\nwrite `$$(` if you mean the text `$(`",
            )
        length += len(values[name])
        if length > MAX_LENGTH:
            raise UsageError(
                f"look-ups make this text longer than {MAX_LENGTH:,} characters",
                place=place_of(text),
            )
        return values[name]

    return with_place(_LOOKUP.sub(replace, text), place_of(text))
