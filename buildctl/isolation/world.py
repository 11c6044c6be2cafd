"""Every build sees one fixed world: its work folder is /buildctl, and its inputs are below that.

A path that a project writes into a file is then harmless, since it is the same on every machine.
A sandbox or a container makes that world with mounts. Where there is neither, links stand in for
them, and the compiler is told to write the fixed paths.
"""

import base64
import hashlib
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path

from buildctl.core import files
from buildctl.isolation import NO_ISOLATION, sandbox

ROOT = Path("/buildctl")
INPUTS = "inputs"
USER = "builder"
UMASK = 0o022
CONTAINER = "BUILDCTL_CONTAINER"
"""In a container, this variable names its engine."""

_MOST_LINKS = 40


@dataclass(frozen=True)
class Mount:
    """This is a folder of the machine that a build sees as /buildctl/inputs/NAME."""

    folder: Path
    is_movable: bool = True
    """One that has links to its surroundings works only where it is, so it becomes a link."""


@dataclass(frozen=True)
class World:
    """This is what one build sees."""

    folder: Path
    """This is where the work folder really is."""
    root: Path
    """This is where the build sees it. It is ROOT unless there is no isolation."""
    mounts: Mapping[str, Mount]
    in_place: Sequence[Path]
    """The build also sees these where they really are, since they hold their own paths."""
    isolation: str
    """This is `bubblewrap`, a container engine's name, or NO_ISOLATION."""
    bubblewrap: Path | None = None

    def input(self, name: str) -> Path:
        """Return where the build sees a mount."""
        return self.root / INPUTS / name

    def real(self, seen: Path | str) -> Path:
        """Return where this machine has a path that the build sees."""
        # This is called for thousands of files, and pathlib compares paths slowly.
        path = f"{seen}/"
        for prefix, folder in self._folders.items():
            if path.startswith(prefix):
                return Path(f"{folder}/{path.removeprefix(prefix)}")
        return Path(seen)

    @cached_property
    def _folders(self) -> dict[str, Path]:
        """Return each real folder under the path that the build sees, the innermost first."""
        folders = {f"{self.input(name)}/": mount.folder for name, mount in self.mounts.items()}
        return folders | {f"{self.root}/": self.folder}

    def follow(self, real: Path) -> Path | None:
        """Resolve links as the build would. Return None if they lead out of what it was shown.

        Files are copied outside the sandbox, so a link must not be a way to the user's others.
        """
        for _ in range(_MOST_LINKS):
            resolved = Path(os.path.realpath(real))
            real = self.real(resolved)
            if real == resolved:
                break
        is_own = real.is_relative_to(self.folder)
        return real if is_own or self.is_input(real) else None

    def is_input(self, real: Path) -> bool:
        """Tell whether a resolved path lies in one of the build's mounts."""
        folders = [*self.in_place, *(mount.folder for mount in self.mounts.values())]
        return any(real.is_relative_to(folder) for folder in folders)

    def start_folder(self, cwd: Path) -> Path:
        """Return where to start a confined command. Only bubblewrap goes to `cwd` by itself."""
        return self.real(cwd) if self.bubblewrap else cwd

    def confine(self, command: Sequence[str], cwd: Path, writable: Collection[str]) -> list[str]:
        """Return the command that runs another in this world, with the named mounts writable."""
        if self.bubblewrap is None:
            return list(command)
        inputs = str(ROOT / INPUTS)
        options = [*sandbox.base_options(), *sandbox.show_options(self.in_place)]
        options += ["--bind", str(self.folder), str(ROOT), "--tmpfs", inputs]
        for name, mount in self.mounts.items():
            if not mount.is_movable:
                kind = "--symlink"
            elif name in writable:
                kind = "--bind"
            else:
                kind = "--ro-bind"
            options += [kind, str(mount.folder), str(self.input(name))]
        options += ["--remount-ro", inputs, "--remount-ro", "/", "--chdir", str(cwd)]
        return [str(self.bubblewrap), *options, "--", *command]


@contextmanager
def enter(
    folder: Path, mounts: Mapping[str, Mount], in_place: Sequence[Path], own_bubblewrap: Path
) -> Iterator[World]:
    """Make the world round a work folder, with the best isolation that this machine has."""
    (folder / INPUTS).mkdir(parents=True, exist_ok=True)
    if CONTAINER in os.environ and ROOT.exists() and ROOT.samefile(folder):
        _link_inputs(ROOT, mounts)
        yield World(folder, ROOT, mounts, in_place, os.environ[CONTAINER])
        return
    bubblewrap = sandbox.find(own_bubblewrap)
    if bubblewrap:
        yield World(folder, ROOT, mounts, in_place, "bubblewrap", bubblewrap)
        return
    files.remove(folder / INPUTS)
    with _stand_in_for_root(folder) as root:
        _link_inputs(root, mounts)
        yield World(folder, root, mounts, in_place, NO_ISOLATION)


def _link_inputs(root: Path, mounts: Mapping[str, Mount]) -> None:
    """Make a link for each input that a container has not mounted."""
    for name, mount in mounts.items():
        path = root / INPUTS / name
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(mount.folder)


@contextmanager
def _stand_in_for_root(folder: Path) -> Iterator[Path]:
    """Yield a link to the folder whose path is exactly as long as ROOT.

    Projects cut the length of their source folder's path off `__FILE__`, which the compiler
    writes with ROOT. The name follows from the folder, so that compiled objects are found again.
    """
    for attempt in count():
        digest = hashlib.sha256(os.fsencode(f"{folder} {attempt}")).digest()
        link = Path(f"/tmp/{base64.b32encode(digest).decode()}"[: len(str(ROOT))])
        with suppress(FileExistsError):
            link.symlink_to(folder)
        with suppress(OSError):
            if link.lstat().st_uid == os.getuid() and link.readlink() == folder:
                break
    try:
        yield link
    finally:
        link.unlink(missing_ok=True)
