"""conan's cache of recipes, sources and packages, as an entry of the store. conan guards it against nothing."""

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
    """One for each platform, so that they build side by side, and for each index, so that an edit is never missed."""

    def __init__(self, context: Context, step: Step) -> None:
        index = step.local.get(roles.CONAN_INDEX)
        conanfile = step.local.get(roles.CONANFILE)
        # A project's own Python code runs with this cache writable, so no other project shares it.
        own_code = conanfile and conanfile.name.endswith(".py") and conanfile.digest
        self._store = context.store
        self._name = digests.of_data(
            [step.platform.family, index and index.digest, own_code, step.versions.get("conan")]
        )[:16]
        self.folder = self._store.use(_KIND, self._name)
        self._packages = self.folder / "p"
        request = [
            step.recipe.conan,
            step.conan_lock,
            step.local.get(roles.CONANFILE),
            build_type(step.recipe),
        ]
        self.fetched = (
            self.folder / f"fetched-{digests.of_data([request, settings(step.platform)])[:16]}"
        )
        """Exists once the step's recipes and sources are here."""
        self._database = self._packages / "cache.sqlite3"
        self._undo = self.folder / "undo"

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Have the cache alone. conan enters a recipe before it has its files, so what does not end well is undone."""
        with self._store.exclusive(_KIND, self._name):
            self._packages.mkdir(parents=True, exist_ok=True)
            self._roll_back()
            with files.replacing(self._undo) as undo:
                undo.mkdir()
                (undo / "entries").write_text("\n".join(self._entries()))
                for database in self._packages.glob(f"{self._database.name}*"):
                    (undo / database.name).write_bytes(database.read_bytes())
            yield
            self.commit()

    def commit(self) -> None:
        self._store.discard(self._undo)

    def _roll_back(self) -> None:
        if not self._undo.exists():
            return
        for entry in set(self._entries()) - set((self._undo / "entries").read_text().splitlines()):
            files.remove(self._packages / entry)
        for database in self._undo.glob(f"{self._database.name}*"):
            files.write(self._packages / database.name, database.read_bytes())
        self._store.discard(self._undo)

    def _entries(self) -> list[str]:
        """Each recipe's folder, and the parts within it, which arrive one by one."""
        found = [*self._packages.glob("*"), *self._packages.glob("*/*")]
        return [os.path.relpath(path, self._packages) for path in found]
