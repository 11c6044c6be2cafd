"""The talk with a container. One pickled request goes in; only lines of JSON come out, since builds run there."""

import io
import json
import pickle
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from buildctl.core import documents
from buildctl.core.errors import BuildctlError, MissingError, UsageError
from buildctl.core.events import Reporter, Task
from buildctl.core.process import Process

_ERRORS = {kind.status: kind for kind in (BuildctlError, UsageError, MissingError)}
_speaking = threading.Lock()


def converse(
    running: Process,
    request: object,
    reporter: Reporter,
    handlers: Mapping[str, Callable[..., object]],
) -> None:
    """Outside: send the request, and act on each answer. The input stays open, as the sign that we are still here."""
    assert running.stdin and running.stdout
    with suppress(BrokenPipeError):
        running.stdin.write(_pickled(request))
        running.stdin.flush()
    tasks: dict[int, tuple[ExitStack, Task]] = {}
    with ExitStack() as unfinished:

        def begin(number: int, title: str) -> None:
            stack = unfinished.enter_context(ExitStack())
            tasks[number] = stack, stack.enter_context(reporter.task(title))

        known: dict[str, Callable[..., object]] = {
            "begin": begin,
            "update": lambda number, done, total: tasks[number][1].update(done, total),
            "end": lambda number: tasks.pop(number)[0].close(),
            "note": reporter.note,
            "warn": reporter.warn,
            "error": _raise,
            **handlers,
        }
        for line in running.stdout:
            # A vendor's image may greet whoever starts it.
            if line.startswith(b'["') and line.endswith(b"]\n"):
                kind, *arguments = json.loads(line)
                known[kind](*arguments)


def say(kind: str, *arguments: object) -> None:
    """Inside."""
    with _speaking:
        print(json.dumps(documents.plain([kind, *arguments])), file=sys.stdout, flush=True)


def fail(error: BuildctlError) -> None:
    say("error", error.status, error.brief, error.place, error.detail, error.remedy)


class Relay(Reporter):
    def __init__(self) -> None:
        self.numbers = count()

    @contextmanager
    def task(self, title: str, *, in_bytes: bool = False) -> Iterator[Task]:
        say("begin", number := next(self.numbers), title)
        yield _Relayed(number)
        say("end", number)

    def note(self, message: str) -> None:
        say("note", message)

    def warn(self, message: str) -> None:
        say("warn", message)


class _Relayed(Task):
    def __init__(self, number: int) -> None:
        self.number = number

    def update(self, done: int, total: int | None = None) -> None:
        say("update", self.number, done, total)


def _raise(status: int, brief: str, place: str, detail: str, remedy: str) -> None:
    raise _ERRORS[status](brief, place=place, detail=detail, remedy=remedy)


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # The image's Python may be of another version, and pathlib's classes move between versions.
        return (_path, (str(value),)) if isinstance(value, Path) else NotImplemented


def _pickled(value: object) -> bytes:
    _Pickler(buffer := io.BytesIO(), protocol=5).dump(value)
    return buffer.getvalue()


def _path(text: str) -> Path:
    return Path(text)
