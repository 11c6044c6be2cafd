"""Where two plain documents differ."""

import json
from collections.abc import Iterator
from typing import Any

from buildctl.core.documents import Record

_WIDTH = 100


class Difference(Record, frozen=True):
    path: str
    """Such as `recipe.cmake.flags[0]`."""
    old: Any
    new: Any
    """None on the side that does not have it."""

    def __str__(self) -> str:
        return f"{self.path}: {_show(self.old)} -> {_show(self.new)}"


def between(old: Any, new: Any) -> list[Difference]:
    """The innermost values that differ, in the order of their keys."""
    return list(_compare("", old, new))


def _compare(path: str, old: Any, new: Any) -> Iterator[Difference]:
    if old == new:
        return
    # A document leaves out what is empty, so the first entry of a mapping is still named by its own key.
    if (
        isinstance(old or {}, dict)
        and isinstance(new or {}, dict)
        and (old or new)
        and _same_kind(old, new)
    ):
        old, new = old or {}, new or {}
        for key in sorted(old.keys() | new.keys()):
            yield from _compare(f"{path}.{key}" if path else key, old.get(key), new.get(key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _compare(f"{path}[{index}]", *pair)
    elif isinstance(old, list) and isinstance(new, list) and (uneven := _uneven(path, old, new)):
        yield from uneven
    else:
        yield Difference(path, old, new)


def _same_kind(old: Any, new: Any) -> bool:
    return old is None or new is None or type(old) is type(new)


def _uneven(path: str, old: list[Any], new: list[Any]) -> list[Difference]:
    """One item more would otherwise show as a change to all that follow it."""
    gone = [
        Difference(f"{path}[{index}]", item, None)
        for index, item in enumerate(old)
        if item not in new
    ]
    return gone + [
        Difference(f"{path}[{index}]", None, item)
        for index, item in enumerate(new)
        if item not in old
    ]


def _show(value: Any) -> str:
    text = "(none)" if value is None else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _WIDTH else f"{text[:_WIDTH]}..."
