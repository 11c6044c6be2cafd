"""The files under audit, each read only once."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from buildctl.audit import ar, elf, elf_reader
from buildctl.audit.binary import DamagedFileError
from buildctl.audit.elf import Elf
from buildctl.core import files

Binary = Elf | ar.StaticArchive | DamagedFileError | None
"""What a file turns out to be. None stands for a file that is not native code."""


class FileTree:
    """Files by their paths below a root.

    `names` limits the audit to some of them, though the loader may still come upon the others.
    `alone` means that one file is audited where it lies, so the loader may leave the root.
    `firmware` names files that are taken for plain data, whatever they hold.
    """

    def __init__(
        self,
        root: Path,
        names: Iterable[str] | None = None,
        *,
        alone: bool = False,
        firmware: Iterable[str] = (),
    ) -> None:
        self.root = root.resolve()
        self.alone = alone
        self.firmware = set(firmware)
        self.names = files.names(self.root) if names is None else list(names)
        self.regular = [name for name in self.names if _is_regular(self.root / name)]
        self._binaries: dict[str, Binary] = dict.fromkeys(self.firmware)
        self.elves: dict[str, Elf] = {}
        for name in self.regular:
            file = self.binary(name)
            if isinstance(file, Elf):
                self.elves[name] = file

    def binary(self, name: str) -> Binary:
        """Return what a regular file turns out to be."""
        if name not in self._binaries:
            self._binaries[name] = read(self.root / name)
        return self._binaries[name]

    def follow(self, name: str, is_wanted: Callable[[Path], bool] = os.path.isfile) -> str | None:
        """Return where a path leads, if that is in the tree and is a file, or what is wanted."""
        path = Path(os.path.realpath(self.root / name))
        in_reach = self.alone or path.is_relative_to(self.root)
        if in_reach and is_wanted(path):
            return os.path.relpath(path, self.root)
        return None

    def loadable(self, machine: str) -> dict[str, Elf]:
        """Return the programs and shared libraries for a machine."""
        return {name: file for name, file in self.elves.items() if file.is_loadable_on(machine)}


def read(path: Path) -> Binary:
    """Read a file of any kind. Damage is returned, not raised, so that it can be reported."""
    with path.open("rb") as file:
        start = file.read(len(ar.MAGIC))
    try:
        if start.startswith(elf.MAGIC):
            return elf_reader.read(path)
        if start == ar.MAGIC:
            return ar.read(path)
    except DamagedFileError as damage:
        return damage
    if start == ar.THIN_MAGIC:
        return DamagedFileError("it is a thin archive, which holds only the paths of its members")
    if elf.MAGIC.startswith(start) and path.suffix == ".so":
        return DamagedFileError(f"it has only {len(start)} bytes")
    return None


def _is_regular(path: Path) -> bool:
    return not path.is_symlink() and path.is_file()
