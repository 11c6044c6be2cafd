"""This module reads what buildctl-cc has noted of each object and each link of a build."""

import os
import re
import struct
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from buildctl.builders.workspace import Workspace

FOLDER = "records"
"""The records lie in this folder of the workspace."""

_START_SIZE = 65536
# A note's header gives the sizes of its name and its content, and then its type.
_BUILD_ID_NOTE = re.compile(rb"\x04\0\0\0(.\0\0\0)\x03\0\0\0GNU\0", re.DOTALL)
_FOUND_LIBRARY = re.compile(r"-l\S+ \((.+)\)")
_SEARCHED_FOLDERS = re.compile(r"-rpath-link[,=]([^,]+)")


@dataclass(frozen=True)
class CpuChoice:
    """This is a compiler with those of its flags that choose a machine."""

    compiler: str
    flags: tuple[str, ...]


@dataclass(frozen=True)
class Link:
    """This is one run of the linker. Its paths are real ones, and lie in the build's world."""

    workspace: Workspace
    record: Path
    cwd: str
    output_name: str
    command: list[str]

    @cached_property
    def output(self) -> Path | None:
        """Return where the file was written. It may have been moved since."""
        return _real(self.workspace, self.cwd, self.output_name)

    @cached_property
    def inputs(self) -> list[Path]:
        """Return the objects and libraries that the linker says it has read."""
        paths = []
        for line in dict.fromkeys(_text(self.record / "inputs").splitlines()):
            # Before 2.32, GNU ld names both the flag and the file.
            old_style = _FOUND_LIBRARY.fullmatch(line)
            name = old_style[1] if old_style else line
            paths.append(_real(self.workspace, self.cwd, name))
        return [path for path in paths if path and os.path.isfile(path)]  # noqa: PTH113

    @property
    def searched_folders(self) -> list[Path]:
        """Return the folders in which the linker was told to find what its libraries need."""
        folders = []
        for word in self.command:
            for listed in _SEARCHED_FOLDERS.findall(word):
                folders += [_real(self.workspace, self.cwd, name) for name in listed.split(":")]
        return [folder for folder in folders if folder]

    @property
    def unstripped(self) -> Path | None:
        """Return a copy of the file with its symbols, if the project has linked it with -s."""
        path = self.workspace.world.follow(self.record / "unstripped")
        return path if path and path.is_file() else None

    @property
    def is_sanitized(self) -> bool:
        """Tell whether the file was linked with a sanitizer."""
        return any(word.startswith("-fsanitize=") for word in self.command)


class Records:
    """These are the records of one finished build."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._folder = workspace.real(workspace.root / FOLDER)
        self._links: dict[str, list[Link]] = {}
        for file in self._folder.glob("link-*/command"):
            cwd, output, *command = _text(file).split("\0")
            link = Link(workspace, file.parent, cwd, output, command)
            self._links.setdefault(build_id(file.with_name("start")), []).append(link)
        self._links.pop("", None)

    @property
    def links(self) -> list[Link]:
        """Return every link, in an order that does not depend on timing."""
        return sorted((link for same in self._links.values() for link in same), key=_order)

    def link_of(self, file: Path, origin: Path) -> Link | None:
        """Return the link that made a file which was copied from `origin`, if this build did."""
        links = sorted(self._links.get(build_id(file), []), key=_order)
        # Two links make the same bytes if they differ only in which copy of a library they read.
        same_place = [link for link in links if link.output == origin]
        same_name = [link for link in links if Path(link.output_name).name == origin.name]
        return next(iter(same_place or same_name or links), None)

    @cached_property
    def objects(self) -> dict[Path, CpuChoice]:
        """Return what each object of C or C++ was compiled for, by its real path."""
        objects = {}
        for line in _text(self._folder / "objects").splitlines():
            if line.count("\t") != 3:
                continue
            cwd, output, compiler, flags = line.split("\t")
            path = _real(self._workspace, cwd, output)
            if path:
                objects[path] = CpuChoice(compiler, tuple(flags.split()))
        return objects

    @property
    def platform_flags(self) -> list[str]:
        """Return the flags with which the platform and its toolchain file choose the CPU."""
        words = re.split(r"[\s;]", _text(self._folder / "platform-flags"))
        return [word for word in words if word.startswith("-m")]


def build_id(file: Path) -> str:
    """Return the build ID of an ELF file, or nothing. Only the file's start need be there."""
    with file.open("rb") as stream:
        start = stream.read(_START_SIZE)
    note = _BUILD_ID_NOTE.search(start)
    if not note:
        return ""
    (size,) = struct.unpack("<I", note[1])
    return start[note.end() : note.end() + size].hex()


def _order(link: Link) -> list[str]:
    return [link.cwd, link.output_name, *link.command]


def _real(workspace: Workspace, cwd: str, name: str) -> Path | None:
    return workspace.world.follow(workspace.real(Path(cwd, name)))


def _text(file: Path) -> str:
    with suppress(FileNotFoundError):
        return os.fsdecode(file.read_bytes())
    return ""
