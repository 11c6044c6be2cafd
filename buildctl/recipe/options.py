"""A recipe's options: their values for one build, and how they show in the bundle's name."""

import re
from collections.abc import Mapping

from buildctl.core import digests
from buildctl.core.errors import UsageError, suggest
from buildctl.recipe.checking import BOOLEANS
from buildctl.recipe.model import Option
from buildctl.recipe.text import place_of

_MAX_VARIANT = 80


def choose(declared: Mapping[str, Option], given: Mapping[str, str]) -> dict[str, str]:
    """The value of each option that has one."""
    wanted = {name: given.get(name, option.default) for name, option in declared.items()}
    return {
        name: normalise(name, declared[name], value)
        for name, value in wanted.items()
        if value is not None
    }


def normalise(name: str, option: Option, value: str) -> str:
    if _is_switch(option):
        if value.lower() not in BOOLEANS:
            raise UsageError(
                f"option `{name}` is true or false, not `{value}`", place=place_of(value)
            )
        return "true" if BOOLEANS[value.lower()] else "false"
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


def ask_for(name: str, option: Option) -> str:
    return f"-o {name}={'|'.join(option.values) or 'VALUE'}" + (
        f"  ({option.help})" if option.help else ""
    )


def reject_unknown(given: Mapping[str, object], known: set[str]) -> None:
    for name in given:
        if name not in known:
            raise UsageError(f"unknown option `{name}`", remedy=suggest(name, known))


def spell(declared: Mapping[str, Option], chosen: Mapping[str, str]) -> dict[str, str]:
    """For each option that differs from its default, its part of the bundle's name."""
    defaults = choose(declared, {})
    return {
        name: (name if value == "true" else f"no-{name}")
        if _is_switch(declared[name])
        else f"{name}_{value}"
        for name, value in chosen.items()
        if value != defaults.get(name)
    }


def variant(spelt: Mapping[str, str]) -> str:
    whole = "-".join(spelt[name] for name in sorted(spelt))
    safe = re.sub(r"[^A-Za-z0-9_.-]", "_", whole)[:_MAX_VARIANT]
    return safe if safe == whole else f"{safe}-{digests.of_data(spelt)[:8]}"


def _is_switch(option: Option) -> bool:
    return not option.values and (option.default or "").lower() in (
        "true",
        "false",
        "yes",
        "no",
        "on",
        "off",
    )
