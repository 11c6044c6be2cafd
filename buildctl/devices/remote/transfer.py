"""This module decides which local files go to a remote device, and which files may come back.

The device gets a folder that mirrors the needed parts of this machine's tree. So relative paths
work there as they are, and absolute ones with that folder in front.
"""

# pathlib raises an error for a word that is too long to be a name, where os.path answers no.
# ruff: noqa: PTH110, PTH112, PTH113
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from buildctl.core.errors import UsageError
from buildctl.devices.device import DEVICE_PREFIX

MAX_FILES = 100_000
_SYSTEM_FOLDERS = ("/dev/", "/proc/", "/sys/")
_FLAG = re.compile(r"-{0,2}[\w.-]+=")


class FileTransfer:
    """This holds the files to send for one run of a program, and the places that it may write."""

    def __init__(self, folder: Path, mirror: str, bundle_root: str) -> None:
        self.folder = folder
        """The local folder that the program seems to run in."""
        self.mirror = mirror
        """The folder on the device that stands for this machine's root."""
        self.files: dict[Path, tuple[int, int]] = {}
        """The files to send, each with its size and time."""
        self.folders = {folder}
        self._bundle_root = bundle_root
        self._writable_prefixes = {str(folder).rstrip("/") + "/"}

    def translate(self, argument: str) -> str:
        """Add what an argument names to the transfer, and return the argument for the device."""
        flag = ""
        match = _FLAG.match(argument)
        if match and not self._exists(argument):
            flag = match[0]
        value = argument.removeprefix(flag)
        items = [value] if self._exists(value) else value.split(",")
        return flag + ",".join(self._translate_path(item) for item in items)

    def add(self, path: Path) -> None:
        """Add a file, or a folder with all that is in it, to what is sent."""
        path = self._absolute(path)
        self.folders.add(path.parent)
        if path.is_file():
            self.files[path] = _stamp(path)
        elif path.is_dir():
            self._add_folder(path)

    def may_write(self, path: Path) -> bool:
        """Tell whether a file that the program wrote at this path may come back."""
        return str(path).startswith(tuple(self._writable_prefixes))

    def has_changed(self, path: Path) -> bool:
        """Tell whether one of the files was changed here since it was added."""
        return not path.is_file() or _stamp(path) != self.files[path]

    def _add_folder(self, folder: Path) -> None:
        self.folders.add(folder)
        for count, path in enumerate(_walk(folder)):
            if count > MAX_FILES:
                raise UsageError(
                    f"{folder} has more than {MAX_FILES:,} files, too many to copy to the device",
                    remedy="name only what the program needs, "
                    f"or write {DEVICE_PREFIX}{folder} for the device's own",
                )
            if path.is_dir():
                self.folders.add(path)
            else:
                self.files[path] = _stamp(path)

    def _translate_path(self, word: str) -> str:
        if word.startswith(f"{DEVICE_PREFIX}/"):
            return word.removeprefix(DEVICE_PREFIX)
        path = self._absolute(word)
        is_on_device = word.startswith((self._bundle_root, "//", *_SYSTEM_FOLDERS))
        if not word or path == Path("/") or is_on_device:
            return word
        if os.path.isdir(path):
            self._writable_prefixes.add(f"{path}/")
            self.folders.add(path)
            if not self._is_only_a_destination(path):
                self.add(path)
        elif os.path.isfile(path):
            self._writable_prefixes.add(str(path))
            self.add(path)
        elif path.parent != Path("/") and os.path.isdir(path.parent):
            # This is a name to write to, or the stem of several: `--output=out` gives out-0.bin.
            self._writable_prefixes.add(str(path))
            self.folders.add(path.parent)
        else:
            return word
        if word.startswith("/"):
            return self.mirror + word
        return word

    def _is_only_a_destination(self, folder: Path) -> bool:
        """Tell whether a folder is like `.`, `..` or /tmp, whose content is not for the device."""
        is_shared = bool(folder.stat().st_mode & stat.S_ISVTX)
        return is_shared or self.folder.is_relative_to(folder)

    def _absolute(self, path: Path | str) -> Path:
        return Path(os.path.normpath(self.folder / path))

    def _exists(self, word: str) -> bool:
        return os.path.exists(self.folder / word)


def _stamp(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_size, status.st_mtime_ns


def _walk(folder: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yield the files and folders below a folder, through links too, as a program finds them."""
    real = folder.resolve()
    if real in ancestors:
        return
    for path in folder.iterdir():
        if path.is_dir():
            yield path
            yield from _walk(path, (*ancestors, real))
        elif path.is_file():
            yield path
