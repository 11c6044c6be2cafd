"""Results on standard output, progress on standard error."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from buildctl.core import documents
from buildctl.core.errors import redact
from buildctl.core.events import Reporter, Task
from buildctl.core.units import format_size
from buildctl.store.context import Context

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

_SECONDS_BETWEEN_LINES = 20


def context(*, offline: bool = False) -> Context:
    """The context for a command: progress bars on a terminal, plain lines in a log."""
    return Context(reporter=_Bars() if sys.stderr.isatty() else _Lines(), offline=offline)


def print_json(value: object) -> None:
    sys.stdout.buffer.write(documents.pretty(value))


def print_table(rows: Iterable[Sequence[str]], header: Sequence[str] = ()) -> None:
    lines = [header, *rows] if header else list(rows)
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print(
            "  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip()
        )


def _amount(done: int, total: int | None, in_bytes: bool) -> str:
    return " / ".join(
        format_size(amount) if in_bytes else str(amount) for amount in (done, total) if amount
    )


class _Heartbeat(Task):
    """A line now and then, so that the log of a long build does not look stuck."""

    def __init__(self, reporter: Reporter, title: str, in_bytes: bool) -> None:
        self.reporter, self.title, self.in_bytes = reporter, title, in_bytes
        self.last = time.monotonic()

    def update(self, done: int, total: int | None = None) -> None:
        if (now := time.monotonic()) - self.last > _SECONDS_BETWEEN_LINES:
            self.last = now
            self.reporter.note(f"{self.title}: {_amount(done, total, self.in_bytes)}")


class _Lines(Reporter):
    @contextmanager
    def task(self, title: str, *, in_bytes: bool = False) -> Iterator[Task]:
        self.note(f"{title} ...")
        with self.timed(title):
            yield _Heartbeat(self, title, in_bytes)

    @contextmanager
    def timed(self, title: str) -> Iterator[None]:
        started = time.monotonic()
        yield
        if (seconds := time.monotonic() - started) >= 1:
            self.note(f"{title}: done in {seconds:.1f} s")

    def note(self, message: str) -> None:
        sys.stderr.write(redact(message) + "\n")

    def warn(self, message: str) -> None:
        self.note(f"warning: {message}")


class _Bar(Task):
    def __init__(self, progress: "Progress", task: "TaskID", in_bytes: bool) -> None:
        self.progress, self.task, self.in_bytes = progress, task, in_bytes

    def update(self, done: int, total: int | None = None) -> None:
        self.progress.update(
            self.task, completed=done, total=total, amount=_amount(done, total, self.in_bytes)
        )


class _Bars(_Lines):
    """Draws only while there is a task, so whatever a command prints between tasks is left alone."""

    def __init__(self) -> None:
        self.progress: Progress | None = None
        self.lock = threading.Lock()

    @contextmanager
    def task(self, title: str, *, in_bytes: bool = False) -> Iterator[Task]:
        with self.lock:
            progress = self.progress = self.progress or _start_progress()
            task = progress.add_task(redact(title), total=None, amount="")
        try:
            with self.timed(title):
                yield _Bar(progress, task, in_bytes)
        finally:
            with self.lock:
                progress.remove_task(task)
                if not progress.tasks:
                    progress.stop()
                    self.progress = None


def _start_progress() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[amount]}"),
        TimeElapsedColumn(),
    )
    progress = Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    )
    progress.start()
    return progress
