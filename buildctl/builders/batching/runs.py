"""This module finds the runs of the compiler that buildctl understands well enough to change."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

from buildctl.builders import file_api
from buildctl.builders.batching.ninja_file import Edge, NinjaFile, escape, unescape
from buildctl.builders.batching.seen_files import SeenFiles
from buildctl.builders.workspace import Workspace
from buildctl.core import digests

FOLDER = ".buildctl"
"""buildctl's own files lie in this folder of the build folder."""
COMPILER = "$LAUNCHER$COMPILER $DEFINES $INCLUDES $FLAGS"
"""In a rule for Ninja, this stands for the command whose `variables` a statement has."""

_COMPILING_RULE = re.compile(r"(C|CXX)_COMPILER__")
_USUAL_COMMAND = re.compile(
    r"\$\{LAUNCHER\}\$\{CODE_CHECK\}(.+) \$DEFINES \$INCLUDES \$FLAGS"
    r" -MD -MT \$out -MF \$DEP_FILE -o \$out -c \$in"
)
# With these, a compiler writes files of its own, reads something first, or takes another language.
_SPECIAL_FLAG = re.compile(
    r" (?:-include|-imacros|-x|-flto|-gsplit-dwarf|--coverage|-fprofile|-save-temps|-fmodule|@)"
    r"| -fpch-"
)
_T = TypeVar("_T")


class Command(NamedTuple):
    """This is how a source is compiled, with Ninja's escapes. The language has CMake's name."""

    language: str
    launcher: str
    compiler: str
    defines: str
    includes: str
    flags: str

    @property
    def variables(self) -> dict[str, str]:
        """Return the variables that COMPILER needs."""
        return {name.upper(): value for name, value in self._asdict().items()}


class Run(NamedTuple):
    """One run of the compiler takes these edges' sources. The first one's object stands for all."""

    command: Command
    edges: tuple[Edge, ...]
    source: str
    """This is the path of the first source."""
    batch: str = ""
    """If there are several sources, this is the text that includes them."""


class ConfiguredBuild:
    """This is a build folder that CMake has just configured."""

    def __init__(self, workspace: Workspace, folder: Path) -> None:
        self.workspace = workspace
        self.folder = folder
        self.graph = NinjaFile(workspace.real(folder), folder)
        self.answers = file_api.Answers(workspace.real(folder))
        self.files = SeenFiles(workspace.world)
        self.compiles = [edge for edge in self.graph.edges if _COMPILING_RULE.match(edge.rule)]
        self._compiler = cache(self._find_compiler)
        self._is_ordinary = cache(self._check_command)

    def plain_runs(self, targets: list[str]) -> list[Run]:
        """Return a run for each source of the targets that is compiled in the ordinary way."""
        needed = self.graph.needed_for(map(escape, targets or ["all"]))
        runs = []
        for edge in filter(needed.__contains__, self.compiles):
            run = Run(self._command(edge), (edge,), self.source(edge))
            if (
                self._is_ordinary(run.command)
                and edge.inputs[1:2] != ["|"]
                and edge.variables.keys().isdisjoint(("CODE_CHECK", "dyndep"))
                and self.files.has(run.source)
            ):
                runs.append(run)
        return runs

    def source(self, edge: Edge) -> str:
        """Return the path of the source that an edge compiles."""
        return os.path.join(self.folder, unescape(edge.inputs[0]))  # noqa: PTH118

    def write(self, identity: Iterable[str], suffix: str, text: str) -> str:
        """Write a file, and return its path within the build folder.

        That path goes into objects, so it does not depend on the sandbox.
        """
        root = str(self.workspace.root)
        digest = digests.of_data([part.replace(root, "") for part in identity])
        name = f"{FOLDER}/{digest[:12]}{suffix}"
        self.workspace.write(self.folder / name, text)
        return name

    def _command(self, edge: Edge) -> Command:
        launcher, defines, includes, flags = (
            edge.variables.get(name, "") for name in ("LAUNCHER", "DEFINES", "INCLUDES", "FLAGS")
        )
        language = edge.rule.partition("_")[0]
        return Command(language, launcher, self._compiler(edge.rule), defines, includes, flags)

    def _find_compiler(self, rule: str) -> str:
        """Return a rule's compiler, or nothing if its command is not the usual one."""
        command = _USUAL_COMMAND.fullmatch(self.graph.commands.get(rule, ""))
        return command[1] if command else ""

    def _check_command(self, command: Command) -> bool:
        return (
            bool(command.compiler)
            and command.launcher.strip() in ("", f"{self.workspace.programs}/buildctl-cc")
            and not _SPECIAL_FLAG.search(f" {command.flags}")
        )


def grouped(items: Iterable[_T], key: Callable[[_T], Hashable]) -> list[list[_T]]:
    """Return the items in groups with equal keys, in the order of their first members."""
    groups: dict[Hashable, list[_T]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())
