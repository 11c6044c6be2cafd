"""This module keeps conan's cache of recipes, sources and packages in the store."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from buildctl.core import digests, files
from buildctl.inputs.conan.call import build_type, settings
from buildctl.recipe import roles
from buildctl.recipe.step import Step
from buildctl.store.context import Context

_KIND = "conan"


class ConanCache:
    """This guards one of conan's caches, which conan itself does not.

    There is one for each platform, so that they build side by side, and for each version of an
    index, so that an edit is never missed.
    """

    def __init__(self, context: Context, step: Step) -> None:
        index = step.local.get(roles.CONAN_INDEX)
        conanfile = step.local.get(roles.CONANFILE)
        # A project's own Python code runs with this cache writable, so no other project shares it.
        own_code = conanfile and conanfile.name.endswith(".py") and conanfile.digest
        self._store = context.store
        owner = [step.platform.family, index and index.digest, own_code, step.versions.get("conan")]
        self._name = digests.of_data(owner)[:16]
        self.folder = self._store.use(_KIND, self._name)
        request = [step.recipe.conan, step.conan_lock, conanfile, build_type(step.recipe)]
        request_digest = digests.of_data([request, settings(step.platform)])
        self.fetched = self.folder / f"fetched-{request_digest[:16]}"
        """This file exists once the step's recipes and sources are here."""
        self._packages = self.folder / "p"
        self._database = self._packages / "cache.sqlite3"
        self._undo = self.folder / "undo"

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Hold the cache alone, and have the changes undone if the block does not end well.

        conan enters a recipe in its database before it has the recipe's files.
        """
        with self._store.exclusive(_KIND, self._name):
            self._packages.mkdir(parents=True, exist_ok=True)
            self._roll_back()
            self.checkpoint()
            yield
            self.commit()

    def checkpoint(self) -> None:
        """Keep the changes so far, and make this the state that an undo returns to."""
        self.commit()
        with files.replacing(self._undo) as undo:
            undo.mkdir()
            (undo / "entries").write_text("\n".join(self._entries()))
            for database in self._packages.glob(f"{self._database.name}*"):
                (undo / database.name).write_bytes(database.read_bytes())

    def commit(self) -> None:
        """Keep the changes of the running transaction, however it ends."""
        self._store.discard(self._undo)

    def _roll_back(self) -> None:
        if not self._undo.exists():
            return
        before = (self._undo / "entries").read_text().splitlines()
        for entry in set(self._entries()).difference(before):
            files.remove(self._packages / entry)
        for database in self._undo.glob(f"{self._database.name}*"):
            files.write(self._packages / database.name, database.read_bytes())
        self._store.discard(self._undo)

    def _entries(self) -> list[str]:
        """Return each recipe's folder, and the parts within it, which arrive one by one."""
        found = [*self._packages.glob("*"), *self._packages.glob("*/*")]
        return [os.path.relpath(path, self._packages) for path in found]
