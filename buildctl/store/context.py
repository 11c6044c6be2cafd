"""Every piece of work is handed a context."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from buildctl.core.errors import MissingError
from buildctl.core.events import Reporter
from buildctl.store.store import Store


class Context(Struct, frozen=True):
    """This says where the store and the project are, and where to report progress."""

    store: Store = field(default_factory=Store)
    reporter: Reporter = field(default_factory=Reporter)
    project: Path = field(default_factory=Path.cwd)
    """This folder may hold recipes/, toolchains/ and buildctl.lock."""
    offline: bool = False
    locked: bool = False
    """If this is set, whatever would change a lock file is an error."""
    audits: bool = True
    """Only `reproduce` clears this, since its bundle exists already, whatever today's rules say."""

    def require_network(self, what: str) -> None:
        """Refuse to fetch something if the call is offline."""
        if self.offline:
            raise MissingError(
                f"{what} is not in the store, and --offline forbids fetching it",
                remedy="run `buildctl fetch` with the same arguments where there is a network",
            )


@contextmanager
def opened(context: Context | None) -> Iterator[Context]:
    """Yield the context for one call, whose entries are safe from gc until the call ends."""
    given = context or Context()
    store = Store(given.store.root, given.reporter)
    try:
        yield replace(given, store=store)
    finally:
        store.close()
