"""This module writes JSON with sorted keys, and checks the version of every stored format."""

import re
from pathlib import PurePath
from typing import Any, TypeVar

import msgspec

from buildctl.core.errors import BuildctlError

T = TypeVar("T")


class Record(msgspec.Struct, frozen=True, omit_defaults=True, rename="kebab"):
    """This is plain data. Defaults are not written, so a new field changes no stored document."""


class _Versioned(msgspec.Struct):
    """This reads nothing of a document but its version."""

    format: int


def normalise_defaults(value: object) -> None:
    """Make every field that equals its default be that very object, at any depth.

    msgspec leaves out only the object itself, so equal records would otherwise differ in JSON.
    """
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            normalise_defaults(item)
    elif isinstance(value, Record):
        _normalise_record(value)


def _normalise_record(record: Record) -> None:
    names = record.__struct_fields__
    # The defaults belong to the last fields.
    defaults = dict(zip(reversed(names), reversed(record.__struct_defaults__), strict=False))
    for name in names:
        value = getattr(record, name)
        default = defaults.get(name, msgspec.NODEFAULT)
        if value is default:
            continue
        if value == default:
            msgspec.structs.force_setattr(record, name, default)
        else:
            normalise_defaults(value)


def _as_text(value: object) -> str:
    if isinstance(value, str | PurePath):
        return str(value)
    raise NotImplementedError(type(value))


def plain(value: object) -> Any:
    """Return the value as mappings, lists and scalars."""
    return msgspec.to_builtins(value, enc_hook=_as_text)


def compact(value: object) -> bytes:
    """Return the value's JSON on one line."""
    data = plain(value)
    try:
        return msgspec.json.encode(data, order="sorted")
    except UnicodeEncodeError:
        return _with_undecoded_names(data)


def pretty(value: object) -> bytes:
    """Return the value's JSON as people read it."""
    return msgspec.json.format(compact(value)) + b"\n"


def _with_undecoded_names(data: object) -> bytes:
    """A file's name or an argument may hold bytes that the locale could not decode.

    Those that are UTF-8 become the text that they stand for, and the rest are spelt like `\\xe9`.
    """
    import json

    text = json.dumps(data, ensure_ascii=False, sort_keys=True, separators=(",", ":"))
    text = text.encode(errors="surrogateescape").decode(errors="surrogateescape")
    return re.sub("[\udc80-\udcff]", lambda byte: rf"\\x{ord(byte[0]) & 0xFF:x}", text).encode()


def decode(
    content: bytes,
    kind: type[T],
    *,
    newest: int,
    name: str,
    error: type[BuildctlError] = BuildctlError,
) -> T:
    """Read a stored document, whose `format` field must not be above `newest`."""
    try:
        found = msgspec.json.decode(content, type=_Versioned).format
        if found > newest:
            raise error(
                f"{name} has format {found}, and this buildctl reads up to {newest}",
                remedy="upgrade buildctl",
            )
        return msgspec.json.decode(content, type=kind)
    except (ValueError, RecursionError) as cause:
        raise error(f"{name} is damaged: {cause}", remedy="restore it from a good copy") from cause
