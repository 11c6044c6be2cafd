"""This module applies `when` blocks, which add to the recipe and override it.

Their order does not matter, so those that match must agree with each other.
"""

from collections.abc import Mapping
from typing import Any

from buildctl.core import documents
from buildctl.core.errors import UsageError, suggest
from buildctl.recipe import catalog, options
from buildctl.recipe.model import Option
from buildctl.recipe.text import place_of

Facts = Mapping[str, set[str]]
"""These are the values that each key of `match` has. A board, for one, has several names."""


def apply(data: dict[str, Any], facts: Facts, declared: Mapping[str, Option]) -> dict[str, Any]:
    """Return a checked recipe with its matching blocks merged in."""
    additions: dict[str, Any] = {}
    for block in sorted(data.get("when", []), key=documents.compact):
        # Every condition is looked at, so that a misspelt one is an error on every platform.
        holds = [_holds(key, values, facts, declared) for key, values in block["match"].items()]
        if all(holds):
            additions = _merge(additions, _without(block, "match"), must_agree=True)
    merged: dict[str, Any] = _merge(_without(data, "when"), additions, must_agree=False)
    return merged


def _holds(key: str, values: list[str], facts: Facts, declared: Mapping[str, Option]) -> bool:
    if key not in facts:
        raise UsageError(
            f"cannot match on `{key}`", place=place_of(key), remedy=suggest(key, facts)
        )
    wanted = {_normalise(key, value, declared) for value in values}
    return bool(wanted & facts[key])


def _normalise(key: str, value: str, declared: Mapping[str, Option]) -> str:
    if key in ("arch", "host"):
        return catalog.architecture(value)
    if key.startswith("options."):
        name = key.removeprefix("options.")
        return options.normalise(name, declared[name], value)
    if key != "os":
        return value
    if value.lower() not in catalog.SYSTEMS:
        raise UsageError(
            f"unknown system `{value}`",
            place=place_of(value),
            remedy=suggest(value, catalog.SYSTEMS),
        )
    return value.lower()


def _merge(old: Any, new: Any, key: str = "", *, must_agree: bool) -> Any:
    """Mappings are merged, lists are joined, and any other new value replaces the old one."""
    if isinstance(old, dict) and isinstance(new, dict):
        merged = old | new
        for name in new:
            if name in old:
                merged[name] = _merge(old[name], new[name], name, must_agree=must_agree)
        return merged
    # A command is one value, though it is written as a list.
    if isinstance(old, list) and isinstance(new, list) and key != "run":
        return [*old, *new]
    if must_agree and old != new:
        raise UsageError(
            f"two `when` blocks match, and disagree on `{key}`",
            place=place_of(new) or place_of(key),
            detail=f"here it is {new}; at {place_of(old) or 'the other'} it is {old}",
            remedy="narrow the `match` of one of them",
        )
    return new


def _without(data: dict[str, Any], unwanted: str) -> dict[str, Any]:
    return {key: value for key, value in data.items() if key != unwanted}
