"""This module turns what was read from YAML into a model.

Scalars get their types here, and a mistake gets its line and a suggestion.
"""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from msgspec import inspect

from buildctl.core.errors import UsageError, suggest
from buildctl.recipe import reading
from buildctl.recipe.text import place_of, with_place

T = TypeVar("T")

SCHEMA = 1
BOOLEANS = {
    **dict.fromkeys(("true", "yes", "on", "y", "1"), True),
    **dict.fromkeys(("false", "no", "off", "n", "0"), False),
}

_type_info: Callable[[type], inspect.Type] = cache(inspect.type_info)


def read_versioned(path: Path) -> dict[str, Any]:
    """Read a file whose `schema` this buildctl knows.

    Top-level keys that start with `x-` only hold anchors, and are left out.
    """
    data = reading.read(path)
    if not isinstance(data, reading.MappingWithPlace):
        raise UsageError(
            "expected `key: value` lines",
            place=place_of(data),
            remedy="start the file with `schema: 1`",
        )
    schema = data.get("schema")
    if isinstance(schema, str) and schema.isdecimal() and schema != str(SCHEMA):
        raise UsageError(
            f"this file has schema {schema}, and this buildctl reads schema {SCHEMA}",
            place=place_of(schema),
            remedy="upgrade buildctl",
        )
    for key in list(data):
        if key.startswith("x-"):
            del data[key]
    return data


def decode(data: Any, model: type[T], what: str) -> T:
    """Check the data and return its model. `what` names the document in errors."""
    return construct(check(data, model, what), model)


def check(data: Any, model: type, what: str) -> dict[str, Any]:
    """Return plain data that fits the model. It can be merged with more before `construct`."""
    checked: dict[str, Any] = _check(data, _type_info(model), with_place(what, place_of(data)))
    return checked


def construct(checked: dict[str, Any], model: type[T]) -> T:
    """Return the model for checked data. Unlike with `msgspec.convert`, text keeps its place."""
    record: T = _construct(checked, _type_info(model))
    return record


def _construct(value: Any, kind: inspect.Type) -> Any:
    match kind, value:
        case inspect.Metadata(type=inner), _:
            return _construct(value, inner)
        case inspect.UnionType() as union, dict():
            return _construct(value, _choose(union, value))
        case inspect.ListType(item_type=inner), list():
            return [_construct(item, inner) for item in value]
        case inspect.DictType(value_type=inner), dict():
            return {name: _construct(item, inner) for name, item in value.items()}
        case inspect.StructType(fields=fields, cls=model), dict():
            arguments = {}
            for field in fields:
                if field.encode_name in value:
                    arguments[field.name] = _construct(value[field.encode_name], field.type)
            return model(**arguments)
    return value


def _check(value: Any, kind: inspect.Type, key: str) -> Any:
    """`key` is the name under which the value stands, for errors."""
    match kind:
        case inspect.Metadata():
            return _check(value, kind.type, key)
        case inspect.UnionType():
            return _check(value, _choose(kind, value), key)
        case inspect.ListType():
            return [_check(item, kind.item_type, key) for item in _as_list(value)]
        case inspect.DictType():
            checked = {}
            for name, item in _as_mapping(value, key).items():
                checked_name = _check(name, kind.key_type, key)
                checked[checked_name] = _check(item, kind.value_type, name)
            return checked
        case inspect.StructType():
            return _check_record(_as_mapping(value, key), kind, key)
    return _check_scalar(_as_text(value, key), kind, key)


def _choose(union: inspect.UnionType, value: Any) -> inspect.Type:
    """Return the member of a union that has the value's shape, or else the first."""
    choices = [choice for choice in union.types if not isinstance(choice, inspect.NoneType)]
    for choice in choices:
        if isinstance(value, dict) and isinstance(choice, inspect.DictType | inspect.StructType):
            return choice
        if isinstance(value, list) and isinstance(choice, inspect.ListType):
            return choice
    return choices[0]


def _check_scalar(value: str, kind: inspect.Type, key: str) -> Any:
    def wrong(wanted: str, remedy: str = "") -> UsageError:
        return UsageError(
            f"`{key}` must be {wanted}, not {value!r}", place=place_of(value), remedy=remedy
        )

    match kind:
        case inspect.BoolType():
            if value.lower() not in BOOLEANS:
                raise wrong("true or false")
            return BOOLEANS[value.lower()]
        case inspect.IntType():
            if not re.fullmatch(r"-?\d{1,18}", value):
                raise wrong("a whole number")
            return int(value)
        case inspect.FloatType():
            if not re.fullmatch(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?", value):
                raise wrong("a number")
            return float(value)
        case inspect.LiteralType():
            choices = {str(choice): choice for choice in kind.values}
            if value not in choices:
                raise wrong(" or ".join(choices), suggest(value, choices))
            return choices[value]
        case inspect.StrType(pattern=str(pattern)) if not re.fullmatch(pattern, value):
            raise wrong(f"text of the form {pattern.strip('^$')}")
    if "\0" in value:
        raise wrong("text with no NUL character")
    return value


def _check_record(given: dict[str, Any], kind: inspect.StructType, key: str) -> dict[str, Any]:
    fields = {field.encode_name: field for field in kind.fields}
    for name in given:
        if name not in fields:
            raise UsageError(
                f"unknown key `{name}` in {key}", place=place_of(name), remedy=suggest(name, fields)
            )
    for name, field in fields.items():
        if field.required and name not in given:
            raise UsageError(
                f"{key} lacks `{name}`",
                place=place_of(given) or place_of(key),
                remedy=f"add `{name}:`",
            )
    return {name: _check(value, fields[name].type, name) for name, value in given.items()}


def _as_text(value: Any, key: str) -> str:
    if isinstance(value, str):
        return value
    place = place_of(value) or place_of(key)
    if value is None:
        raise UsageError(
            f"`{key}` has no value", place=place, remedy='give it one; write "" for empty text'
        )
    found = "a list" if isinstance(value, list) else "a mapping"
    raise UsageError(
        f"`{key}` takes a single value, not {found}",
        place=place,
        remedy="check the indentation, or quote the value",
    )


def _as_list(value: Any) -> list[Any]:
    """A list of one may be written as its item."""
    if value is None:
        return []
    if isinstance(value, list):
        return value
    return [value]


def _as_mapping(value: Any, key: str) -> dict[str, Any]:
    if value is not None and not isinstance(value, dict):
        raise UsageError(
            f"`{key}` takes `name: value` pairs",
            place=place_of(value),
            remedy="check the indentation, and that a space follows each colon",
        )
    return value or {}
