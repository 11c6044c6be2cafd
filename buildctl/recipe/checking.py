"""Holding what was read against a model: scalars get their types here, and mistakes their line and a suggestion."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from msgspec import inspect

from buildctl.core.errors import UsageError, suggest
from buildctl.recipe import reading
from buildctl.recipe.text import place_of, placed

T = TypeVar("T")

SCHEMA = 1
BOOLEANS = dict.fromkeys(("true", "yes", "on", "y", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "n", "0"), False
)

_type_info: Callable[[type], inspect.Type] = cache(inspect.type_info)


def read_versioned(path: Path) -> dict[str, Any]:
    """Read a file whose `schema` this buildctl knows. Top-level keys that start with `x-` only hold anchors."""
    data = reading.read(path)
    if not isinstance(data, reading.Mapping):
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
    for key in [key for key in data if key.startswith("x-")]:
        del data[key]
    return data


def check(data: Any, model: type, what: str) -> dict[str, Any]:
    """Plain data that fits the model, and that can be merged with more of its kind before `construct`."""
    checked: dict[str, Any] = _check(data, _type_info(model), placed(what, place_of(data)))
    return checked


def construct(checked: dict[str, Any], model: type[T]) -> T:
    """Like `msgspec.convert`, but the text goes on knowing its place."""
    record: T = _construct(checked, _type_info(model))
    return record


def _construct(value: Any, kind: inspect.Type) -> Any:
    match kind, value:
        case inspect.Metadata(type=inner), _:
            return _construct(value, inner)
        case inspect.UnionType(types=choices), dict():
            return _construct(
                value, next(choice for choice in choices if _shape(choice) is reading.Mapping)
            )
        case inspect.ListType(item_type=inner), list():
            return [_construct(item, inner) for item in value]
        case inspect.DictType(value_type=inner), dict():
            return {name: _construct(item, inner) for name, item in value.items()}
        case inspect.StructType(fields=fields, cls=model), dict():
            given = [field for field in fields if field.encode_name in value]
            return model(
                **{field.name: _construct(value[field.encode_name], field.type) for field in given}
            )
    return value


def _check(value: Any, kind: inspect.Type, key: str) -> Any:
    place = place_of(value) or place_of(key)
    match kind:
        case inspect.Metadata():
            return _check(value, kind.type, key)
        case inspect.UnionType():
            choices = [choice for choice in kind.types if not isinstance(choice, inspect.NoneType)]
            fitting = [choice for choice in choices if _shape(choice) is type(value)]
            return _check(value, (fitting or choices)[0], key)
        case inspect.ListType():
            items = value if isinstance(value, list) else [] if value is None else [value]
            return [_check(item, kind.item_type, key) for item in items]
        case inspect.DictType():
            return {
                _check(name, kind.key_type, key): _check(item, kind.value_type, name)
                for name, item in _mapping(value, key).items()
            }
        case inspect.StructType():
            return _record(_mapping(value, key), kind, key)
    if value is None:
        raise UsageError(
            f"`{key}` has no value", place=place, remedy='give it one; write "" for empty text'
        )
    if not isinstance(value, str):
        found = "a list" if isinstance(value, list) else "a mapping"
        raise UsageError(
            f"`{key}` takes a single value, not {found}",
            place=place,
            remedy="check the indentation, or quote the value",
        )
    return _scalar(value, kind, key)


def _scalar(value: str, kind: inspect.Type, key: str) -> Any:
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


def _record(given: dict[str, Any], kind: inspect.StructType, key: str) -> dict[str, Any]:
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


def _mapping(value: Any, key: str) -> dict[str, Any]:
    if value is not None and not isinstance(value, dict):
        raise UsageError(
            f"`{key}` takes `name: value` pairs",
            place=place_of(value),
            remedy="check the indentation, and that a space follows each colon",
        )
    return value or {}


def _shape(kind: inspect.Type) -> type | None:
    if isinstance(kind, inspect.DictType | inspect.StructType):
        return reading.Mapping
    return reading.Sequence if isinstance(kind, inspect.ListType) else None
