"""YAML as plain mappings, lists and text. No scalar is given a type here: `1.10` and `OFF` stay as written."""

import os
import re
from pathlib import Path
from typing import Any

import yaml

from buildctl.core.errors import UsageError
from buildctl.recipe.text import place_of, placed

MAX_BYTES = 1 << 20
MAX_DEPTH = 40
MAX_VALUES = 100_000
"""Counted with every alias expanded."""
_NULLS = ("", "~", "null", "Null", "NULL")
_PASTED = re.compile(rb"(?m)^(?:(?P<fence>```)| *(?:-|[\w.-]+:)?\xc2\xa0)")


class Mapping(dict[str, Any]):
    place = ""


class Sequence(list[Any]):
    place = ""


def read(path: Path) -> Any:
    name = shown(path)
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as cause:
        raise UsageError(f"cannot read {name}: {cause.strerror}") from cause
    if len(content) > MAX_BYTES:
        raise UsageError(
            f"{name} is larger than {MAX_BYTES >> 20} MiB",
            remedy="is it really a recipe or a platform?",
        )
    if pasted := _PASTED.search(content):
        what = (
            "a Markdown fence"
            if pasted["fence"]
            else "a no-break space where YAML needs a plain one"
        )
        line = content.count(b"\n", 0, pasted.start()) + 1
        raise UsageError(
            f"this line has {what}",
            place=f"{name}:{line}",
            remedy="it came with pasted text: remove it",
        )
    try:
        return _Reader(name, content).document()
    except yaml.MarkedYAMLError as cause:
        raise _syntax_error(name, content, cause) from cause
    except yaml.YAMLError as cause:
        reason = str(cause).partition("\n")[0]
        raise UsageError(
            f"this is not Unicode text: {reason}", place=name, remedy="save it as UTF-8"
        ) from cause


def shown(path: Path) -> str:
    relative = os.path.relpath(path)
    return str(path) if relative.startswith("..") else relative


class _Reader:
    """Works from the parser's events, which lets it refuse a file at the moment that it passes a limit."""

    def __init__(self, name: str, content: bytes) -> None:
        self.name = name
        self.events = yaml.parse(content, yaml.CSafeLoader)
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.count = 0

    def document(self) -> Any:
        starts = (event for event in self.events if isinstance(event, yaml.DocumentStartEvent))
        values = [value for _ in starts if (value := self.value(next(self.events), 0)) is not None]
        if not values:
            raise UsageError(
                "the file is empty", place=self.name, remedy="start it with `schema: 1`"
            )
        if len(values) > 1:
            raise UsageError(
                "a second document starts here",
                place=place_of(values[1]),
                remedy="remove the `---`",
            )
        return values[0]

    def value(self, event: Any, depth: int) -> Any:
        place = f"{self.name}:{event.start_mark.line + 1}"
        before = self.count
        self.count += 1
        if depth > MAX_DEPTH:
            raise UsageError(f"values are nested more than {MAX_DEPTH} deep", place=place)
        value: Any
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise UsageError(
                    f"`*{event.anchor}` refers to no anchor above it",
                    place=place,
                    remedy="quote it if it is text",
                )
            value, size = self.anchors[event.anchor]
            self.count += size
        elif isinstance(event, yaml.ScalarEvent):
            value = (
                None if not event.style and event.value in _NULLS else placed(event.value, place)
            )
        else:
            items = []
            while not isinstance(inner := next(self.events), yaml.CollectionEndEvent):
                items.append(self.value(inner, depth + 1))
            value = (
                _mapping(items, place)
                if isinstance(event, yaml.MappingStartEvent)
                else Sequence(items)
            )
            value.place = place
        if self.count > MAX_VALUES:
            raise UsageError(
                f"the file has more than {MAX_VALUES:,} values, counting what aliases repeat",
                place=place,
            )
        if event.anchor and not isinstance(event, yaml.AliasEvent):
            self.anchors[event.anchor] = (value, self.count - before)
        return value


def _mapping(items: list[Any], place: str) -> Mapping:
    own: dict[str, Any] = {}
    for key, value in zip(items[::2], items[1::2], strict=True):
        if not isinstance(key, str):
            raise UsageError(
                "a key must be text", place=place_of(key) or place, remedy="put quotes around it"
            )
        if key in own:
            first = next(place_of(earlier) for earlier in own if earlier == key)
            raise UsageError(
                f"`{key}` is given twice",
                place=place_of(key),
                detail=f"first at {first}",
                remedy="keep one of them",
            )
        own[key] = value
    merged = own.pop("<<", [])
    result = Mapping()
    for base in reversed(merged if isinstance(merged, list) else [merged]):
        if not isinstance(base, dict):
            raise UsageError("`<<` takes a mapping or a list of mappings", place=place)
        result.update(base)
    result.update(own)
    return result


def _syntax_error(name: str, content: bytes, cause: yaml.MarkedYAMLError) -> UsageError:
    number = cause.problem_mark.line if cause.problem_mark else 0
    line = (
        b"".join(content.splitlines()[number : number + 1])
        .decode(errors="replace")
        .replace("\0", "")
    )
    place = f"{name}:{number + 1}"
    if "\t" in line[: len(line) - len(line.lstrip())]:
        return UsageError(
            "this line is indented with a tab, which YAML forbids", place=place, remedy="use spaces"
        )
    return UsageError(
        f"this is not valid YAML: {cause.problem}",
        place=place,
        detail=line.strip()[:200],
        remedy="check the indentation, and put quotes around a value that holds `: `, `#`, brackets or braces",
    )
