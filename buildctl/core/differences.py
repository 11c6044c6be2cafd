"""This module finds where two plain documents differ."""

import json
from collections.abc import Iterator
from typing import Any

from buildctl.core.documents import Record

_MAX_SHOWN = 100


class Difference(Record, frozen=True):
    """This is one value that differs. It is None on the side that does not have it."""

    path: str
    """This is written like `recipe.cmake.flags[0]`."""
    old: Any
    new: Any

    def __str__(self) -> str:
        return f"{self.path}: {_show(self.old)} -> {_show(self.new)}"


def between(old: Any, new: Any) -> list[Difference]:
    """Return the innermost values that differ, in the order of their keys."""
    return list(_compare("", old, new))


def _compare(path: str, old: Any, new: Any) -> Iterator[Difference]:
    if old == new:
        return
    # A document leaves out an empty mapping, but its first entry should be named by its own key.
    are_mappings = isinstance(old, dict | None) and isinstance(new, dict | None)
    if are_mappings and (old or new):
        yield from _compare_mappings(path, old or {}, new or {})
    elif isinstance(old, list) and isinstance(new, list):
        yield from _compare_lists(path, old, new)
    else:
        yield Difference(path, old, new)


def _compare_mappings(path: str, old: dict[str, Any], new: dict[str, Any]) -> Iterator[Difference]:
    prefix = f"{path}." if path else ""
    for key in sorted(old.keys() | new.keys()):
        yield from _compare(f"{prefix}{key}", old.get(key), new.get(key))


def _compare_lists(path: str, old: list[Any], new: list[Any]) -> list[Difference]:
    found: list[Difference] = []
    if len(old) == len(new):
        for index, (old_item, new_item) in enumerate(zip(old, new, strict=True)):
            found += _compare(f"{path}[{index}]", old_item, new_item)
        return found
    # Compared by position, one more item would show as a change to all that follow it.
    for index, item in enumerate(old):
        if item not in new:
            found.append(Difference(f"{path}[{index}]", item, None))
    for index, item in enumerate(new):
        if item not in old:
            found.append(Difference(f"{path}[{index}]", None, item))
    return found or [Difference(path, old, new)]


def _show(value: Any) -> str:
    if value is None:
        return "(none)"
    text = json.dumps(value, ensure_ascii=False)
    if len(text) > _MAX_SHOWN:
        return f"{text[:_MAX_SHOWN]}..."
    return text
