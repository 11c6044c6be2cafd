"""Work tells of its progress through a reporter, and never prints."""

from collections.abc import Iterator
from contextlib import contextmanager


class Task:
    """This is one piece of work that is under way."""

    def update(self, done: int, total: int | None = None) -> None:
        """Say how far the task has come."""


class Reporter:
    """This ignores everything. Subclass it to show progress. Any thread may call it."""

    @contextmanager
    def task(self, title: str, *, in_bytes: bool = False) -> Iterator[Task]:
        """Report a task that lasts as long as the block. It has failed if the block raises."""
        yield Task()

    def note(self, message: str) -> None:
        """Report something that the user will want to know."""

    def warn(self, message: str) -> None:
        """Report something that the user may want to mend."""

    def log(self, line: str) -> None:
        """Take one line of a build's log, without its line ending."""
