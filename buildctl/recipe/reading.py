"""This module reads YAML as plain mappings, lists and text, each of which knows its place.

No scalar is given a type here, so `1.10` and `OFF` stay as they are written.
"""

import os
import re
from pathlib import Path
from typing import Any

import yaml

from buildctl.core.errors import UsageError
from buildctl.recipe.text import place_of, with_place

MAX_BYTES = 1 << 20
MAX_DEPTH = 40
MAX_VALUES = 100_000
"""Values are counted with every alias expanded."""
_NULLS = ("", "~", "null", "Null", "NULL")
_PASTED = re.compile(rb"(?m)^(?:(?P<fence>```)| *(?:-|[\w.-]+:)?\xc2\xa0)")


class MappingWithPlace(dict[str, Any]):
    """This is a mapping that knows where it was written."""

    place = ""


class ListWithPlace(list[Any]):
    """This is a list that knows where it was written."""

    place = ""


def read(path: Path) -> Any:
    """Return the one document in a YAML file."""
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
    _refuse_traces_of_pasting(name, content)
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
    """Return a path as messages show it, which is relative if it lies in the current folder."""
    relative = os.path.relpath(path)
    if relative.startswith(".."):
        return str(path)
    return relative


class _Reader:
    """This works from the parser's events, so it can refuse a file as soon as it passes a limit."""

    def __init__(self, name: str, content: bytes) -> None:
        self._name = name
        self._events = yaml.parse(content, yaml.CSafeLoader)
        self._count = 0
        self._anchors: dict[str, tuple[Any, int]] = {}
        """Each anchor has its value here, with the number of values within that."""

    def document(self) -> Any:
        documents = []
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                value = self._value(next(self._events), depth=0)
                if value is not None:
                    documents.append(value)
        if not documents:
            raise UsageError(
                "the file is empty", place=self._name, remedy="start it with `schema: 1`"
            )
        if len(documents) > 1:
            raise UsageError(
                "a second document starts here",
                place=place_of(documents[1]),
                remedy="remove the `---`",
            )
        return documents[0]

    def _value(self, event: Any, depth: int) -> Any:
        place = f"{self._name}:{event.start_mark.line + 1}"
        count_before = self._count
        self._count += 1
        if depth > MAX_DEPTH:
            raise UsageError(f"values are nested more than {MAX_DEPTH} deep", place=place)
        if isinstance(event, yaml.AliasEvent):
            value = self._alias(event.anchor, place)
        elif isinstance(event, yaml.ScalarEvent):
            value = _scalar(event, place)
        else:
            value = self._collection(event, depth, place)
        if self._count > MAX_VALUES:
            raise UsageError(
                f"the file has more than {MAX_VALUES:,} values, counting what aliases repeat",
                place=place,
            )
        if event.anchor and not isinstance(event, yaml.AliasEvent):
            self._anchors[event.anchor] = (value, self._count - count_before)
        return value

    def _alias(self, anchor: Any, place: str) -> Any:
        if anchor not in self._anchors:
            raise UsageError(
                f"`*{anchor}` refers to no anchor above it",
                place=place,
                remedy="quote it if it is text",
            )
        value, size = self._anchors[anchor]
        self._count += size
        return value

    def _collection(self, start: Any, depth: int, place: str) -> Any:
        items = ListWithPlace()
        items.place = place
        for event in self._events:
            if isinstance(event, yaml.CollectionEndEvent):
                break
            items.append(self._value(event, depth + 1))
        if isinstance(start, yaml.MappingStartEvent):
            return _mapping(items, place)
        return items


def _scalar(event: yaml.ScalarEvent, place: str) -> str | None:
    is_quoted = bool(event.style)
    if event.value in _NULLS and not is_quoted:
        return None
    return with_place(event.value, place)


def _mapping(items: list[Any], place: str) -> MappingWithPlace:
    """`items` holds keys and values in turn."""
    own: dict[str, Any] = {}
    for key, value in zip(items[::2], items[1::2], strict=True):
        if not isinstance(key, str):
            raise UsageError(
                "a key must be text", place=place_of(key) or place, remedy="put quotes around it"
            )
        if key in own:
            first = next(earlier for earlier in own if earlier == key)
            raise UsageError(
                f"`{key}` is given twice",
                place=place_of(key),
                detail=f"first at {place_of(first)}",
                remedy="keep one of them",
            )
        own[key] = value
    bases = own.pop("<<", [])
    if not isinstance(bases, list):
        bases = [bases]
    result = MappingWithPlace()
    result.place = place
    for base in reversed(bases):
        if not isinstance(base, dict):
            raise UsageError("`<<` takes a mapping or a list of mappings", place=place)
        result.update(base)
    result.update(own)
    return result


def _refuse_traces_of_pasting(name: str, content: bytes) -> None:
    pasted = _PASTED.search(content)
    if not pasted:
        return
    what = "a no-break space where YAML needs a plain one"
    if pasted["fence"]:
        what = "a Markdown fence"
    line = content.count(b"\n", 0, pasted.start()) + 1
    raise UsageError(
        f"this line has {what}",
        place=f"{name}:{line}",
        remedy="it came with pasted text: remove it",
    )


def _syntax_error(name: str, content: bytes, cause: yaml.MarkedYAMLError) -> UsageError:
    index = cause.problem_mark.line if cause.problem_mark else 0
    # The problem may lie just after the last line.
    raw_line = b"".join(content.splitlines()[index : index + 1])
    line = raw_line.decode(errors="replace").replace("\0", "")
    place = f"{name}:{index + 1}"
    indentation = line.removesuffix(line.lstrip())
    if "\t" in indentation:
        return UsageError(
            "this line is indented with a tab, which YAML forbids", place=place, remedy="use spaces"
        )
    return UsageError(
        f"this is not valid YAML: {cause.problem}",
        place=place,
        detail=line.strip()[:200],
        remedy="check the indentation, "
        "and put quotes around a value that holds `: `, `#`, brackets or braces",
    )
