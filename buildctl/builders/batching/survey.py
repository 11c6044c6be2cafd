"""This module outlines the files of a build, as they stand once it is configured."""

import re
from collections.abc import Collection
from functools import cache
from pathlib import Path

from buildctl.builders.batching import outline
from buildctl.builders.batching.outline import FileOutline
from buildctl.builders.batching.seen_files import SeenFiles

_DEFINED = re.compile(r"#[ \t]*define[ \t]+(\w+)")
_INCLUDED = re.compile(r'#[ \t]*include\w*[ \t]*[<"]([^>"\n]+)')


class Survey:
    """This gives the outline of each path."""

    def __init__(
        self,
        files: SeenFiles,
        system_folders: Collection[Path],
        generated_names: Collection[str],
    ) -> None:
        self.files = files
        self.generated_names = generated_names
        """The build has yet to write files with these names, so their content is unknown."""
        self._outlines: dict[str, FileOutline] = {}
        self._system_folders = system_folders
        self._system_macros = cache(self._find_system_macros)
        self.extra_macros = cache(self._extra_macros)
        self._system_header = cache(self._scan_system_header)

    def __getitem__(self, path: str) -> FileOutline:
        if path not in self._outlines:
            self._outlines[path] = outline.of(self.files.read(path))
        return self._outlines[path]

    def _extra_macros(self, headers: frozenset[str], other_headers: frozenset[str]) -> set[str]:
        """Return the macros that the first set of system headers may define, but not the second.

        In a batch, these would leak from one source into the next.
        """
        return self._system_macros(headers) - self._system_macros(other_headers)

    def _find_system_macros(self, names: frozenset[str]) -> set[str]:
        macros: set[str] = set()
        reached: set[str] = set()
        pending = set(names)
        while pending:
            name = pending.pop()
            reached.add(name)
            defined, included = self._system_header(name)
            macros |= defined
            pending |= included - reached
        return macros

    def _scan_system_header(self, name: str) -> tuple[set[str], set[str]]:
        """Return what the headers of this name define, and what they include."""
        text = ""
        for folder in self._system_folders:
            text += self.files.read(f"{folder}/{name}").decode("latin-1")
        return set(_DEFINED.findall(text)), set(_INCLUDED.findall(text))
