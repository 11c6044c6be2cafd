"""JSON with sorted keys, and the version check that every stored format shares."""

from pathlib import PurePath
from typing import Any, TypeVar

import msgspec

from buildctl.core.errors import BuildctlError

T = TypeVar("T")


class Record(msgspec.Struct, frozen=True, omit_defaults=True, rename="kebab"):
    """Plain data. Defaults are not written, so a new field changes no key and no stored document."""


class _Versioned(msgspec.Struct):
    format: int


def settle(value: object) -> None:
    """Put the default itself wherever a record has its equal: msgspec leaves out only the very object."""
    if isinstance(value, Record):
        defaults = dict(
            zip(value.__struct_fields__[::-1], value.__struct_defaults__[::-1], strict=False)
        )
        for name in value.__struct_fields__:
            if (field := getattr(value, name)) is (
                default := defaults.get(name, msgspec.NODEFAULT)
            ):
                continue
            if field == default:
                msgspec.structs.force_setattr(value, name, default)
            else:
                settle(field)
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            settle(item)


def _as_text(value: object) -> str:
    if isinstance(value, str | PurePath):
        return str(value)
    raise NotImplementedError(type(value))


def plain(value: object) -> Any:
    return msgspec.to_builtins(value, enc_hook=_as_text)


def compact(value: object) -> bytes:
    return msgspec.json.encode(plain(value), order="sorted")


def pretty(value: object) -> bytes:
    return msgspec.json.format(compact(value)) + b"\n"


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
