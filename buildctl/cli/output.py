"""This module prints results on standard output, and progress on standard error."""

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


def context(*, offline: bool = False, verbose: bool = False) -> Context:
    """Return the context for a command. It draws bars on a terminal, and writes lines in a log.

    With `verbose`, it prints the log of each build as well, and draws no bars.
    """
    reporter: Reporter
    if verbose:
        reporter = _VerboseReporter()
    elif sys.stderr.isatty():
        reporter = _BarReporter()
    else:
        reporter = _LineReporter()
    return Context(reporter=reporter, offline=offline)


def print_json(value: object, *, redacted: bool = False) -> None:
    """Print one JSON document, in UTF-8 whatever the locale is."""
    content = documents.pretty(value)
    if redacted:
        content = redact(content.decode()).encode()
    sys.stdout.buffer.write(content)


def print_table(rows: Iterable[Sequence[str]], header: Sequence[str] = ()) -> None:
    """Print the rows with their columns aligned."""
    lines = list(rows)
    if header:
        lines.insert(0, header)
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = [cell.ljust(width) for cell, width in zip(line, widths, strict=True)]
        print("  ".join(cells).rstrip())


def _format_progress(done: int, total: int | None, in_bytes: bool) -> str:
    amounts = [amount for amount in (done, total) if amount]
    if in_bytes:
        return " / ".join(map(format_size, amounts))
    return " / ".join(map(str, amounts))


class _Heartbeat(Task):
    """This writes a line now and then, so that the log of a long build does not look stuck."""

    def __init__(self, reporter: Reporter, title: str, in_bytes: bool) -> None:
        self._reporter = reporter
        self._title = title
        self._in_bytes = in_bytes
        self._last_line = time.monotonic()

    def update(self, done: int, total: int | None = None) -> None:
        now = time.monotonic()
        if now - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = now
            self._reporter.note(f"{self._title}: {_format_progress(done, total, self._in_bytes)}")


class _LineReporter(Reporter):
    """This reports in plain lines."""

    @contextmanager
    def task(self, title: str, *, in_bytes: bool = False) -> Iterator[Task]:
        self.note(f"{title} ...")
        with self._timed(title):
            yield _Heartbeat(self, title, in_bytes)

    def note(self, message: str) -> None:
        sys.stderr.write(redact(message) + "\n")

    def warn(self, message: str) -> None:
        self.note(f"warning: {message}")

    @contextmanager
    def _timed(self, title: str) -> Iterator[None]:
        """Say how long a slow task took, unless it ends in an error."""
        started = time.monotonic()
        yield
        seconds = time.monotonic() - started
        if seconds >= 1:
            self.note(f"{title}: done in {seconds:.1f} s")


class _VerboseReporter(_LineReporter):
    """This adds every line of the builds' logs."""

    def log(self, line: str) -> None:
        self.note(line)


class _Bar(Task):
    """This is one progress bar."""

    def __init__(self, progress: "Progress", task: "TaskID", in_bytes: bool) -> None:
        self._progress = progress
        self._task = task
        self._in_bytes = in_bytes

    def update(self, done: int, total: int | None = None) -> None:
        amount = _format_progress(done, total, self._in_bytes)
        self._progress.update(self._task, completed=done, total=total, amount=amount)


class _BarReporter(_LineReporter):
    """This draws only while there is a task, so it leaves alone what is printed between tasks."""

    def __init__(self) -> None:
        self._progress: Progress | None = None
        self._lock = threading.Lock()

    @contextmanager
    def task(self, title: str, *, in_bytes: bool = False) -> Iterator[Task]:
        with self._lock:
            if self._progress is None:
                self._progress = _start_progress()
            progress = self._progress
            task = progress.add_task(redact(title), total=None, amount="")
        try:
            with self._timed(title):
                yield _Bar(progress, task, in_bytes)
        finally:
            with self._lock:
                progress.remove_task(task)
                if not progress.tasks:
                    progress.stop()
                    self._progress = None


def _start_progress() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    progress = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[amount]}"),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    progress.start()
    return progress
