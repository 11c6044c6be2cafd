"""`when` blocks. They add to the recipe and override it; their order does not matter, so they must agree."""

from collections.abc import Mapping
from typing import Any

from buildctl.core import documents
from buildctl.core.errors import UsageError, suggest
from buildctl.recipe import catalog, options
from buildctl.recipe.model import Option
from buildctl.recipe.text import place_of

_SYSTEMS = ("linux", "android")


def apply(
    data: dict[str, Any], facts: Mapping[str, set[str]], declared: Mapping[str, Option]
) -> dict[str, Any]:
    """The checked recipe with its matching blocks merged in. A fact may have several names, as a board does."""
    additions: dict[str, Any] = {}
    for block in sorted(data.get("when", []), key=documents.compact):
        # Every condition is looked at, so that a misspelt one is an error on every platform.
        holds = [_holds(key, values, facts, declared) for key, values in block["match"].items()]
        if all(holds):
            additions = _merge(
                additions, {key: block[key] for key in block if key != "match"}, "", must_agree=True
            )
    merged: dict[str, Any] = _merge(
        {key: data[key] for key in data if key != "when"}, additions, "", must_agree=False
    )
    return merged


def _holds(
    key: str, values: list[str], facts: Mapping[str, set[str]], declared: Mapping[str, Option]
) -> bool:
    if key not in facts:
        raise UsageError(
            f"cannot match on `{key}`", place=place_of(key), remedy=suggest(key, facts)
        )
    wanted = set()
    for value in values:
        if key in ("arch", "host"):
            wanted.add(catalog.architecture(value))
        elif key.startswith("options."):
            name = key.removeprefix("options.")
            wanted.add(options.normalise(name, declared[name], value))
        elif key == "os" and value.lower() not in _SYSTEMS:
            raise UsageError(
                f"unknown system `{value}`", place=place_of(value), remedy=suggest(value, _SYSTEMS)
            )
        else:
            wanted.add(value.lower() if key == "os" else value)
    return bool(wanted & facts[key])


def _merge(old: Any, new: Any, key: str, *, must_agree: bool) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        shared = {
            name: _merge(old[name], new[name], name, must_agree=must_agree)
            for name in new
            if name in old
        }
        return old | new | shared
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
