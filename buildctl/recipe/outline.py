"""What a CMake project says about itself, read without running it. Whatever depends on a condition is left out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

MAX_FILE = 16 << 20
MAX_WORD = 1024
MAX_NESTING = 64
_TOKEN = re.compile(
    r"""\#\[(?P<a>=*)\[.*?(?:\](?P=a)\]|\Z) | \#[^\n]* | \[(?P<b>=*)\[(?P<raw>.*?)(?:\](?P=b)\]|\Z)
    | "(?P<quoted>(?:[^"\\]|\\.)*+)"? | (?P<bracket>[()]) | (?P<word>(?:[^\s()\#"\\]|\\.)++)""",
    re.VERBOSE | re.DOTALL,
)
_BLOCKS = ("if", "foreach", "while", "function", "macro")
_OUTPUTS = {"RUNTIME": "bin/{}", "LIBRARY": "lib/lib{}.so", "ARCHIVE": "lib/lib{}.a"}


@dataclass
class Target:
    kind: str
    """RUNTIME, LIBRARY or ARCHIVE, as CMake's variables spell it."""
    name: str
    folder: str
    """Where it is made, relative to the build folder."""

    @property
    def destination(self) -> str:
        return _OUTPUTS[self.kind].format(self.name)


@dataclass
class Outline:
    name: str = ""
    version: str = ""
    installs: bool = False
    options: dict[str, str] = field(default_factory=dict)
    targets: dict[str, Target] = field(default_factory=dict)


def read(folder: Path) -> Outline:
    reader = _Reader(folder)
    roots = {"CMAKE_SOURCE_DIR": str(folder), "CMAKE_BINARY_DIR": "."}
    reader.enter(folder, roots, certain=True, nesting=0)
    return reader.outline


class _Reader:
    def __init__(self, root: Path) -> None:
        self.root, self.outline = root, Outline()
        self.seen: set[Path] = set()

    def enter(self, folder: Path, outer: dict[str, str], certain: bool, nesting: int) -> None:
        if folder.is_relative_to(self.root):
            binary = str(folder.relative_to(self.root))
            own = {"CMAKE_CURRENT_SOURCE_DIR": str(folder), "CMAKE_CURRENT_BINARY_DIR": binary}
            self.file(folder / "CMakeLists.txt", outer | own, certain, nesting)

    def file(self, path: Path, scope: dict[str, str], certain: bool, nesting: int) -> None:
        if path in self.seen or nesting > MAX_NESTING or not path.is_file():
            return
        self.seen.add(path)
        here, depth = Path(scope["CMAKE_CURRENT_SOURCE_DIR"]), 0
        for command, written in _commands(path):
            scope["CMAKE_CURRENT_LIST_DIR"] = str(path.parent)
            first, *rest = [_expand(word, scope) for word in written] or [""]
            depth += (command in _BLOCKS) - (command.startswith("end") and command[3:] in _BLOCKS)
            if command == "install":
                self.outline.installs = True
            elif command == "add_subdirectory":
                self.enter((here / first).resolve(), scope, certain and not depth, nesting + 1)
            elif command == "include" and first != "CTest":
                named = [here / first, here / "cmake" / f"{first}.cmake"]
                self.file(
                    next(filter(Path.is_file, named), here).resolve(),
                    scope,
                    certain and not depth,
                    nesting + 1,
                )
            elif certain and not depth:
                self.command(command, first, rest, scope)

    def command(self, command: str, first: str, rest: list[str], scope: dict[str, str]) -> None:
        outline, binary = self.outline, scope["CMAKE_CURRENT_BINARY_DIR"]
        after = dict(pairwise(rest))
        if command == "project":
            scope |= {"PROJECT_NAME": first, "PROJECT_BINARY_DIR": binary}
            scope["PROJECT_SOURCE_DIR"] = scope["CMAKE_CURRENT_SOURCE_DIR"]
            if not outline.name:
                outline.name, outline.version = (
                    scope.setdefault("CMAKE_PROJECT_NAME", first),
                    after.get("VERSION", ""),
                )
        elif command == "set" and rest:
            scope[first] = rest[0]
        elif command == "include":
            outline.options.setdefault("BUILD_TESTING", "ON")
        elif command == "option":
            outline.options.setdefault(
                first, scope.setdefault(first, rest[1] if rest[1:] else "OFF")
            )
        elif command in ("add_executable", "add_library") and not _makes_no_file(rest):
            shared = "SHARED" in rest or (
                "STATIC" not in rest and scope.get("BUILD_SHARED_LIBS", "").upper() == "ON"
            )
            kind = "RUNTIME" if command == "add_executable" else "LIBRARY" if shared else "ARCHIVE"
            outline.targets[first] = Target(
                kind, first, scope.get(f"CMAKE_{kind}_OUTPUT_DIRECTORY", binary)
            )
        elif command == "set_target_properties" and (target := outline.targets.get(first)):
            target.name = after.get("OUTPUT_NAME", target.name)
            target.folder = after.get(f"{target.kind}_OUTPUT_DIRECTORY", target.folder)


def _makes_no_file(words: list[str]) -> bool:
    return bool(
        {"IMPORTED", "ALIAS", "INTERFACE", "OBJECT", "MODULE", "EXCLUDE_FROM_ALL"} & set(words)
    )


def _expand(word: str, scope: dict[str, str]) -> str:
    """A variable that is not known stays as written."""
    return re.sub(r"\$\{([\w.+-]+)\}", lambda name: scope.get(name[1], name[0]), word[:MAX_WORD])[
        :MAX_WORD
    ]


def _commands(path: Path) -> Iterator[tuple[str, list[str]]]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(MAX_FILE)
    name, depth = "", 0
    words: list[str] = []
    for token in _TOKEN.finditer(text):
        if bracket := token["bracket"]:
            depth = max(0, depth + (1 if bracket == "(" else -1))
            if not depth:
                yield name, words
                name, words = "", []
        elif (
            word := next((w for w in token.group("raw", "quoted", "word") if w is not None), None)
        ) is not None:
            if depth:
                words.append(word)
            else:
                name = word.lower()
