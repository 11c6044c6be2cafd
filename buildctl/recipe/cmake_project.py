"""This module reads what a CMake project says about itself, without running it.

Whatever depends on a condition is left out. `buildctl new` makes its guesses from the result.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from scikit_build_core.ast.ast import Block, Node, ParseError, parse
from scikit_build_core.ast.tokenizer import TokenType, tokenize

MAX_FILE = 16 << 20
MAX_WORD = 1024
MAX_NESTING = 64
_DESTINATIONS = {"RUNTIME": "bin/{}", "LIBRARY": "lib/lib{}.so", "ARCHIVE": "lib/lib{}.a"}
_MAKES_NO_FILE = {"IMPORTED", "ALIAS", "INTERFACE", "OBJECT", "MODULE", "EXCLUDE_FROM_ALL"}

Scope = dict[str, str]
"""These are the CMake variables of one folder."""


@dataclass
class CMakeTarget:
    """This is a program or a library that the project always builds."""

    kind: str
    """This is RUNTIME, LIBRARY or ARCHIVE, as CMake's variables spell it."""
    name: str
    folder: str
    """This is where it is made, relative to the build folder."""

    @property
    def destination(self) -> str:
        """Return its usual path in a bundle."""
        return _DESTINATIONS[self.kind].format(self.name)


@dataclass
class CMakeProject:
    """This is all that was learnt about a project."""

    name: str = ""
    version: str = ""
    installs: bool = False
    options: dict[str, str] = field(default_factory=dict)
    targets: dict[str, CMakeTarget] = field(default_factory=dict)


def read(folder: Path) -> CMakeProject:
    """Read the folder's CMakeLists.txt, and the files that it leads to."""
    reader = _Reader(folder)
    scope = {"CMAKE_SOURCE_DIR": str(folder), "CMAKE_BINARY_DIR": "."}
    reader.read_folder(folder, scope, is_certain=True, nesting=0)
    return reader.project


class _Reader:
    """This follows a project's commands. One is certain if no `if`, loop or function holds it."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.project = CMakeProject()
        self._seen: set[Path] = set()

    def read_folder(self, folder: Path, outer: Scope, is_certain: bool, nesting: int) -> None:
        if not folder.is_relative_to(self.root):
            return
        scope = outer | {
            "CMAKE_CURRENT_SOURCE_DIR": str(folder),
            "CMAKE_CURRENT_BINARY_DIR": str(folder.relative_to(self.root)),
        }
        self._read_file(folder / "CMakeLists.txt", scope, is_certain, nesting)

    def _read_file(self, path: Path, scope: Scope, is_certain: bool, nesting: int) -> None:
        if path in self._seen or not path.is_file():
            return
        self._seen.add(path)
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_FILE)
        # What came before a mistake still counts. CMake will report the mistake itself.
        with suppress(ParseError, RecursionError):
            self._follow(parse(tokenize(text)), path, scope, is_certain, nesting)

    def _follow(
        self, commands: Iterable[Node], file: Path, scope: Scope, is_certain: bool, nesting: int
    ) -> None:
        if nesting > MAX_NESTING:
            return
        here = Path(scope["CMAKE_CURRENT_SOURCE_DIR"])
        for command in commands:
            scope["CMAKE_CURRENT_LIST_DIR"] = str(file.parent)
            first, *rest = _arguments(command, scope) or [""]
            if isinstance(command, Block):
                always_runs = is_certain and command.name == "block"
                self._follow(command.contents, file, scope, always_runs, nesting + 1)
            elif command.name == "install":
                self.project.installs = True
            elif command.name == "add_subdirectory":
                self.read_folder((here / first).resolve(), scope, is_certain, nesting + 1)
            elif command.name == "include" and first != "CTest":
                included = here / first
                if not included.is_file():
                    included = here / "cmake" / f"{first}.cmake"
                self._read_file(included.resolve(), scope, is_certain, nesting + 1)
            elif is_certain:
                self._note(command.name, first, rest, scope)

    def _note(self, command: str, first: str, rest: list[str], scope: Scope) -> None:
        project = self.project
        after_keyword = dict(pairwise(rest))
        if command == "project":
            scope["PROJECT_NAME"] = first
            scope["PROJECT_BINARY_DIR"] = scope["CMAKE_CURRENT_BINARY_DIR"]
            scope["PROJECT_SOURCE_DIR"] = scope["CMAKE_CURRENT_SOURCE_DIR"]
            if not project.name:
                project.name = scope.setdefault("CMAKE_PROJECT_NAME", first)
                project.version = after_keyword.get("VERSION", "")
        elif command == "set" and rest:
            scope[first] = rest[0]
        elif command == "include" and first == "CTest":
            project.options.setdefault("BUILD_TESTING", "ON")
        elif command == "option":
            default = rest[1] if len(rest) > 1 else "OFF"
            scope.setdefault(first, default)
            project.options.setdefault(first, scope[first])
        elif command in ("add_executable", "add_library") and _MAKES_NO_FILE.isdisjoint(rest):
            kind = _kind_of_target(command, rest, scope)
            folder = scope.get(f"CMAKE_{kind}_OUTPUT_DIRECTORY", scope["CMAKE_CURRENT_BINARY_DIR"])
            project.targets[first] = CMakeTarget(kind, first, folder)
        elif command == "set_target_properties" and first in project.targets:
            target = project.targets[first]
            target.name = after_keyword.get("OUTPUT_NAME", target.name)
            target.folder = after_keyword.get(f"{target.kind}_OUTPUT_DIRECTORY", target.folder)


def _kind_of_target(command: str, words: list[str], scope: Scope) -> str:
    if command == "add_executable":
        return "RUNTIME"
    is_shared_by_default = scope.get("BUILD_SHARED_LIBS", "").upper() == "ON"
    if "SHARED" in words or (is_shared_by_default and "STATIC" not in words):
        return "LIBRARY"
    return "ARCHIVE"


def _arguments(command: Node, scope: Scope) -> list[str]:
    words = []
    for token in tokenize(command.value):
        if token.type is TokenType.QUOTED:
            words.append(token.value[1:-1])
        elif token.type is TokenType.BRACKET_QUOTE:
            bracket_length = token.value.index("[", 1) + 1
            words.append(token.value[bracket_length:-bracket_length])
        elif token.type in (TokenType.UNQUOTED, TokenType.LEGACY):
            words.append(token.value)
    return [_expand(word, scope) for word in words]


def _expand(word: str, scope: Scope) -> str:
    """A variable that is not known stays as it is written."""
    expanded = re.sub(r"\$\{([\w.+-]+)\}", lambda use: scope.get(use[1], use[0]), word[:MAX_WORD])
    return expanded[:MAX_WORD]
