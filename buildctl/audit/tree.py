"""The files under audit, each read once."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from buildctl.audit import ar, elf, elf_reader
from buildctl.audit.binary import Damaged
from buildctl.audit.elf import Elf
from buildctl.core import files

Binary = Elf | ar.StaticArchive | Damaged | None
"""None is for any other kind of file."""


class Tree:
    """Files by their paths below a root. Others may be read too, as the loader comes upon them."""

    def __init__(
        self, root: Path, names: Iterable[str] | None = None, *, alone: bool = False
    ) -> None:
        self.root = root.resolve()
        self.alone = alone
        """One file is audited where it lies, so the loader may look anywhere around it."""
        self.names = files.names(self.root) if names is None else list(names)
        self._read: dict[str, Binary] = {}
        self.regular = [
            name for name in self.names if not (path := root / name).is_symlink() and path.is_file()
        ]
        self.elves = {
            name: found for name in self.regular if isinstance(found := self.binary(name), Elf)
        }

    def binary(self, name: str) -> Binary:
        if name not in self._read:
            self._read[name] = read(self.root / name)
        return self._read[name]

    def follow(self, name: str, is_wanted: Callable[[Path], bool] = os.path.isfile) -> str | None:
        """Where a path leads, if that is a regular file (or whatever else is wanted) below the root."""
        path = Path(os.path.realpath(self.root / name))
        found = (self.alone or path.is_relative_to(self.root)) and is_wanted(path)
        return os.path.relpath(path, self.root) if found else None

    def loadable(self, machine: str) -> dict[str, Elf]:
        return {
            name: file
            for name, file in self.elves.items()
            if file.machine == machine and file.kind != "other"
        }


def read(path: Path) -> Binary:
    with path.open("rb") as file:
        start = file.read(len(ar.MAGIC))
    try:
        if start.startswith(elf.MAGIC):
            return elf_reader.read(path)
        if start == ar.MAGIC:
            return ar.read(path)
    except Damaged as damage:
        return damage
    if start == ar.THIN_MAGIC:
        return Damaged("it is a thin archive, which holds only the paths of its members")
    if elf.MAGIC.startswith(start) and path.suffix == ".so":
        return Damaged(f"it has only {len(start)} bytes")
    return None
