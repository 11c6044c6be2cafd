"""Which local files go with a command to another machine, and which of its files may come back.

The device gets a folder that mirrors the needed parts of this machine's tree. So relative paths work there as they
are, and absolute ones with that folder in front.
"""

# ruff: noqa: PTH110, PTH112, PTH113 (pathlib raises on a word that is too long to be a name; os.path says no)
import os
import re
import shutil
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from buildctl.core import files
from buildctl.core.errors import UsageError

MAX_FILES = 100_000
ON_DEVICE = "device:"
"""In front of an absolute path, says that it is the device's even though this machine has it too."""
_SYSTEM = ("/dev/", "/proc/", "/sys/")
_FLAG = re.compile(r"-{0,2}[\w.-]+=")


class Luggage:
    def __init__(self, folder: Path, mirror: str, bundle: str) -> None:
        self.folder, self.mirror, self.bundle = folder, mirror, bundle
        self.files: set[Path] = set()
        self.folders = {folder}
        self._welcome = {f"{folder}/".replace("//", "/")}
        """The beginnings of the paths that the device may write here."""

    def translate(self, argument: str) -> str:
        """Take along what an argument names, and return the argument for the device."""
        flag = match[0] if (match := _FLAG.match(argument)) and not self._exists(argument) else ""
        value = argument.removeprefix(flag)
        return flag + ",".join(
            map(self._translate_path, [value] if self._exists(value) else value.split(","))
        )

    def add(self, path: Path) -> None:
        path = Path(os.path.normpath(self.folder / path))
        self.folders.add(path.parent)
        if path.is_file():
            self.files.add(path)
        elif path.is_dir():
            self.folders.add(path)
            for count, inner in enumerate(_below(path)):
                if count > MAX_FILES:
                    raise UsageError(
                        f"{path} has more than {MAX_FILES:,} files, too many to copy to the device",
                        remedy=f"name only what the program needs, or write {ON_DEVICE}{path} for the device's own",
                    )
                (self.folders if inner.is_dir() else self.files).add(inner)

    def bring_back(self, written: Path) -> list[Path]:
        """Put the files of a copy of the mirror in their places here, and return those that have none."""
        strays = []
        for file in files.walk(written):
            home = "/" / file.relative_to(written)
            if str(home).startswith(tuple(self._welcome)) and not file.is_symlink():
                with files.replacing(home.resolve()) as partial:
                    shutil.copyfile(file, partial)
                    partial.chmod(partial.stat().st_mode | (file.stat().st_mode & stat.S_IXUSR))
            else:
                strays.append(home)
        return strays

    def _translate_path(self, word: str) -> str:
        if word.startswith(f"{ON_DEVICE}/"):
            return word.removeprefix(ON_DEVICE)
        path = Path(os.path.normpath(self.folder / word))
        if not word or path == Path("/") or word.startswith((self.bundle, "//", *_SYSTEM)):
            return word
        if os.path.isdir(path):
            self._welcome.add(f"{path}/")
            self.folders.add(path)
            # `.`, `..` and /tmp are named as places to write to, and hold much that is none of the device's business.
            if not (self.folder.is_relative_to(path) or path.stat().st_mode & stat.S_ISVTX):
                self.add(path)
        elif os.path.isfile(path):
            self._welcome.add(str(path))
            self.add(path)
        elif path.parent != Path("/") and os.path.isdir(path.parent):
            # A name to write to, or the stem of several: `--output_file=out` gives out-0.bin.
            self._welcome.add(str(path))
            self.folders.add(path.parent)
        else:
            return word
        return self.mirror + word if word.startswith("/") else word

    def _exists(self, word: str) -> bool:
        return os.path.exists(self.folder / word)


def on_this_machine(arguments: Sequence[str]) -> list[str]:
    """The arguments for a device that shares this machine's files."""
    return [re.sub(rf"(^|[=,]){ON_DEVICE}/", r"\1/", argument) for argument in arguments]


def _below(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Files and folders, through links too, as the program would find them here."""
    if (real := folder.resolve()) not in above:
        for path in folder.iterdir():
            if path.is_dir():
                yield path
                yield from _below(path, (*above, real))
            elif path.is_file():
                yield path
