"""This module chooses the values of a recipe's options, and spells them in the bundle's name."""

import re
from collections.abc import Mapping

from buildctl.core import digests
from buildctl.core.errors import UsageError, suggest
from buildctl.recipe.decoding import BOOLEANS
from buildctl.recipe.model import Option
from buildctl.recipe.text import place_of

_MAX_VARIANT = 80
# 0 and 1 are left out, since an option with such a default may well be a number.
_DEFAULTS_OF_SWITCHES = ("true", "false", "yes", "no", "on", "off")


def choose(declared: Mapping[str, Option], given: Mapping[str, str]) -> dict[str, str]:
    """Return the value of each option that is given or has a default."""
    chosen = {}
    for name, option in declared.items():
        value = given.get(name, option.default)
        if value is not None:
            chosen[name] = normalise(name, option, value)
    return chosen


def normalise(name: str, option: Option, value: str) -> str:
    """Check a value for an option, and return it in its one proper spelling."""
    if _is_switch(option):
        if value.lower() not in BOOLEANS:
            raise UsageError(
                f"option `{name}` is true or false, not `{value}`", place=place_of(value)
            )
        return str(BOOLEANS[value.lower()]).lower()
    if not value.isprintable() or "$(" in value:
        raise UsageError(
            f"option `{name}` cannot hold `$(` or a control character: {value!r}",
            place=place_of(value),
        )
    if not option.values or value in option.values:
        return value
    for allowed in option.values:
        if allowed.lower() == value.lower():
            return allowed
    raise UsageError(
        f"option `{name}` cannot be `{value}`",
        place=place_of(value),
        remedy=f"choose from: {', '.join(option.values)}",
    )


def usage(name: str, option: Option) -> str:
    """Return the flag that sets an option, with its help."""
    flag = f"-o {name}={'|'.join(option.values) or 'VALUE'}"
    if option.help:
        return f"{flag}  ({option.help})"
    return flag


def reject_unknown(given: Mapping[str, object], known: set[str]) -> None:
    """Refuse an option that no recipe of the call declares."""
    for name in given:
        if name not in known:
            raise UsageError(f"unknown option `{name}`", remedy=suggest(name, known))


def name_parts(declared: Mapping[str, Option], chosen: Mapping[str, str]) -> dict[str, str]:
    """Return the part of the bundle's name for each option that differs from its default."""
    defaults = choose(declared, {})
    parts = {}
    for name, value in chosen.items():
        if value == defaults.get(name):
            continue
        if not _is_switch(declared[name]):
            parts[name] = f"{name}_{value}"
        elif value == "true":
            parts[name] = name
        else:
            parts[name] = f"no-{name}"
    return parts


def variant(parts: Mapping[str, str]) -> str:
    """Join the options' parts into the end of a bundle's name.

    If that has to be cut or changed to fit a file name, a digest keeps it unique.
    """
    whole = "-".join(parts[name] for name in sorted(parts))
    safe = re.sub(r"[^A-Za-z0-9_.-]", "_", whole)[:_MAX_VARIANT]
    if safe == whole:
        return whole
    return f"{safe}-{digests.of_data(parts)[:8]}"


def _is_switch(option: Option) -> bool:
    default = option.default or ""
    return not option.values and default.lower() in _DEFAULTS_OF_SWITCHES
