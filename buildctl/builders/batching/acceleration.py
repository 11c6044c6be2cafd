"""A faster build file, made from CMake's: long compiles first and, if the recipe asks, batches and precompiled headers.

CMake's own build.ninja is left as it is, and still builds the project the plain way.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache
from glob import escape as literal
from pathlib import Path
from typing import TypeVar

from buildctl.builders.batching import batches, includes, precompiled
from buildctl.builders.batching.includes import SearchPath, Source
from buildctl.builders.batching.ninja_file import Edge, NinjaFile, escape, unescape
from buildctl.builders.workspace import Workspace
from buildctl.core import digests, files
from buildctl.core.errors import UsageError
from buildctl.recipe import lookups
from buildctl.recipe.model import Stage
from buildctl.recipe.text import place_of

FILE = "buildctl.ninja"
FOLDER = ".buildctl"
_COMPILES = re.compile(r"(C|CXX)_COMPILER__")
_COMMAND = re.compile(
    r"\$\{LAUNCHER\}\$\{CODE_CHECK\}(.+ \$FLAGS) -MD -MT \$out -MF \$DEP_FILE -o \$out -c \$in"
)
# With these, a compiler run writes files of its own name, reads something first, or is not the language of its rule.
_SPECIAL = re.compile(
    r" (?:-include|-imacros|-x|-flto|-gsplit-dwarf|--coverage|-fprofile|-save-temps|-fmodule|@)"
)
_SETTINGS = ("DEFINES", "INCLUDES", "FLAGS")
_RULE = f"""rule buildctl
  command = bash {FOLDER}/compile $out $HEADER $UNIT $in -- $LAUNCHER$COMPILER $DEFINES $INCLUDES $FLAGS
  depfile = $out.d
  deps = gcc
  description = Building $WHAT $out
"""
_T = TypeVar("_T")


def prepare(workspace: Workspace, build: Path, stage: Stage) -> None:
    """Write FILE into a build folder that CMake has just configured."""
    graph = NinjaFile(workspace.real(build), build)
    needed = graph.needed_for(map(escape, stage.targets or ["all"]))
    compiles = [edge for edge in needed if _COMPILES.match(edge.rule)]
    added, dropped = [], set[Edge]()
    times = {edge: _seconds(workspace, build, edge, stage) for edge in compiles}
    if stage.batch or stage.precompile:
        rewrite = _Rewrite(workspace, build, graph)
        runs = rewrite.batch([edge for edge in compiles if rewrite.can_change(edge)], stage)
        added = rewrite.precompile(runs) if stage.precompile else []
        dropped = rewrite.apply(runs)
        times |= {run[0]: sum(times[edge] for edge in run) for run in runs}
    # Of the edges that are equally far from the end of the build, Ninja starts the one that is written first.
    longest = sorted(compiles, key=lambda edge: -(times[edge] + _seconds_of_headers(edge)))
    moved = {
        place: "" if edge in dropped else str(edge)
        for place, edge in zip(compiles, longest, strict=True)
    }
    text = _RULE.encode() + graph.text(moved) + os.fsencode("".join(map(str, added)))
    files.write(workspace.real(build / FILE), text)


def _seconds(workspace: Workspace, build: Path, edge: Edge, stage: Stage) -> float:
    path, size = os.path.join(build, unescape(edge.inputs[0])), 0  # noqa: PTH118
    with suppress(OSError):
        size = workspace.real(path).stat().st_size
    return batches.seconds(path, size, stage.seconds)


def _seconds_of_headers(edge: Edge) -> float:
    return batches.SECONDS_OF_CPP_HEADERS if edge.rule.startswith("CXX") else 0


class _Rewrite:
    """A run is the edges whose sources one compiler run takes. The first one's object stands for them all."""

    def __init__(self, workspace: Workspace, build: Path, graph: NinjaFile) -> None:
        self.workspace, self.build, self.graph = workspace, build, graph
        files.remove(workspace.real(build / FOLDER))
        self.survey = includes.Survey(workspace.world)
        self.search = cache(lambda flags: SearchPath(self.survey, build, unescape(flags)))
        self.source = cache(self._source)
        self.headers: dict[Edge, str] = {}

    def can_change(self, edge: Edge) -> bool:
        return bool(
            self._compiler(edge)
            and edge.inputs[1:2] != ["|"]
            and edge.variables.keys().isdisjoint(("CODE_CHECK", "dyndep"))
            and edge.variables.get("LAUNCHER", "").strip()
            in ("", f"{self.workspace.programs}/buildctl-cc")
            and not _SPECIAL.search(" " + edge.variables.get("FLAGS", ""))
            and self.survey.has(self.source(edge).path)
        )

    def batch(self, edges: list[Edge], stage: Stage) -> list[list[Edge]]:
        patterns = list(map(self._pattern, stage.batch))
        takers: dict[str, list[Edge]] = defaultdict(list)
        for edge in self.graph.edges:
            for name in edge.inputs:
                takers[name].append(edge)
        named = self._named_objects() if patterns else set()
        folders = tuple(f"{self.workspace.source(name)}/" for name in self.workspace.step.folders)

        def kind(edge: Edge) -> Hashable:
            path, output = self.source(edge).path, edge.outputs[0]
            is_free = (
                any(fnmatchcase(path, pattern) for pattern in patterns)
                and (stage.batch_folders or not path.startswith(folders))
                and unescape(output).rpartition("/")[2] not in named
                and all(
                    taker.rule == "phony" or "_LINKER__" in taker.rule for taker in takers[output]
                )
            )
            return (edge.rule, self._command(edge), *takers[output]) if is_free else edge

        runs = []
        for group in _grouped(edges, kind):
            owners = {self.source(edge): edge for edge in group}
            most = (
                batches.EDITED
                if any(source.path.startswith(folders) for source in owners)
                else batches.PINNED
            )
            runs += [
                [owners[each] for each in batch]
                for batch in batches.choose(list(owners), stage.seconds, most)
            ]
        return runs

    def precompile(self, runs: list[list[Edge]]) -> list[Edge]:
        added = []
        # Targets share a header only if they wait for the same generators, one of which might otherwise wait for it.
        for group in _grouped(
            runs, lambda run: (self._command(run[0]), self.graph.generators(*run[0].order_only))
        ):
            for chosen in precompiled.choose([list(map(self.source, run)) for run in group]):
                first = group[chosen.users[0]][0]
                suffix, language = (
                    (".hpp", "c++-header") if first.rule.startswith("CXX") else (".h", "c-header")
                )
                header = self._write(first, suffix, chosen.text)
                inputs = [header, "|", *map(escape, sorted(chosen.files)), "||", *first.order_only]
                variables = self._variables(first, "precompiled header", "-", language)
                added.append(Edge([f"{header}.gch"], "buildctl", inputs, variables))
                self.headers |= {group[user][0]: header for user in chosen.users}
        return added

    def apply(self, runs: list[list[Edge]]) -> set[Edge]:
        """Return the edges that are no longer needed."""
        for run in (run for run in runs if len(run) > 1 or run[0] in self.headers):
            first, header = run[0], self.headers.get(run[0])
            suffix = ".cpp" if first.rule.startswith("CXX") else ".c"
            unit = (
                self._write(first, suffix, batches.text(list(map(self.source, run))))
                if len(run) > 1
                else None
            )
            first.variables = self._variables(
                first, f"{len(run)} files as" if unit else "object", header, unit
            )
            read = filter(None, [unit, header and f"{header}.gch"])
            first.inputs = [*(edge.inputs[0] for edge in run), "|", *read, "||", *first.order_only]
            first.rule = "buildctl"
        dropped = {edge for run in runs for edge in run[1:]}
        objects = {edge.outputs[0] for edge in dropped}
        for edge in self.graph.edges:
            edge.inputs = [name for name in edge.inputs if name not in objects]
        script = Path(__file__).with_name("compile.sh").read_text()
        self.workspace.write(self.build / FOLDER / "compile", script)
        return dropped

    def _source(self, edge: Edge) -> Source:
        path = os.path.normpath(os.path.join(self.build, unescape(edge.inputs[0])))  # noqa: PTH118
        return Source(
            path,
            self.search(" ".join(edge.variables.get(name, "") for name in ("INCLUDES", "FLAGS"))),
        )

    def _compiler(self, edge: Edge) -> str:
        found = _COMMAND.fullmatch(self.graph.commands.get(edge.rule, ""))
        return found[1].removesuffix(" $DEFINES $INCLUDES $FLAGS") if found else ""

    def _command(self, edge: Edge) -> Hashable:
        return (self._compiler(edge), *(edge.variables.get(name) for name in _SETTINGS))

    def _variables(
        self, edge: Edge, what: str, header: str | None, unit: str | None
    ) -> dict[str, str]:
        return edge.variables | {
            "COMPILER": self._compiler(edge),
            "WHAT": what,
            "HEADER": header or "-",
            "UNIT": unit or "-",
        }

    def _pattern(self, glob: str) -> str:
        paths = {name: literal(path) for name, path in self.workspace.paths.items()}
        first = paths[f"sources.{next(iter(self.workspace.step.recipe.sources))}"]
        pattern = lookups.finish(glob, paths) if glob.startswith("$(") else f"{first}/{glob}"
        pattern = pattern.replace("**/", "*")
        if not any(fnmatchcase(path, pattern) for path in self.survey.present):
            raise UsageError(
                f"no file matches {glob}",
                place=place_of(glob),
                remedy="write a glob within the first source, such as src/*.c, or begin it with $(sources.NAME)",
            )
        return pattern

    def _named_objects(self) -> set[str]:
        """Objects that a command or an install rule asks for by name must stay."""
        edges = (edge for edge in self.graph.edges if not _COMPILES.match(edge.rule))
        texts = [
            edge.variables.get(name, "")
            for edge in edges
            for name in ("COMMAND", "LINK_LIBRARIES", "POST_BUILD")
        ]
        scripts = (path for path in self.survey.present if path.endswith("/cmake_install.cmake"))
        texts += [os.fsdecode(self.survey.read(path)) for path in scripts]
        return set(re.findall(r"""[^\s/"';]+\.o\b""", " ".join(texts)))

    def _write(self, owner: Edge, suffix: str, text: str) -> str:
        """The name goes into the object, so it follows only from the first source and its target."""
        source = self.source(owner).path.removeprefix(str(self.workspace.root))
        name = f"{FOLDER}/{digests.of_data([owner.rule, source])[:12]}{suffix}"
        self.workspace.write(self.build / name, text)
        return name


def _grouped(items: Iterable[_T], key: Callable[[_T], Hashable]) -> list[list[_T]]:
    groups: dict[Hashable, list[_T]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())
