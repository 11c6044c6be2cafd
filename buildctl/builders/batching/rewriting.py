"""This module turns the chosen batches and precompiled headers into statements for Ninja."""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from fnmatch import translate
from functools import cache
from glob import escape as literal
from pathlib import Path
from typing import TypeVar

from buildctl.builders import file_api
from buildctl.builders.batching import batches, precompiled
from buildctl.builders.batching.includes import CompiledSource, SearchPath
from buildctl.builders.batching.ninja_file import Edge, NinjaFile, escape, statement, unescape
from buildctl.builders.batching.survey import Survey
from buildctl.builders.workspace import Workspace
from buildctl.core import digests
from buildctl.core.errors import UsageError
from buildctl.recipe import lookups
from buildctl.recipe.model import Stage
from buildctl.recipe.text import place_of

_FOLDER = ".buildctl"
_SCRIPTS = ("recover.sh", "rejected.sh")
_COMPILER = "$LAUNCHER$COMPILER $DEFINES $INCLUDES $FLAGS"
# A run that succeeds in silence starts no script, which counts when all come from the cache.
_RULE = f"""rule buildctl
  command = BUILDCTL_OBJECT=$out BUILDCTL_ON_FAILURE={_FOLDER}/rejected.sh $
    {_COMPILER} -MD -MT $out -MF $out.d -o $out -c $FAST >$out.messages 2>&1; $
    status=$$?; test $$status = 0 && test -s $out && test ! -s $out.messages || $
    bash {_FOLDER}/recover.sh $$status $out $LANGUAGE $in -- {_COMPILER}
  depfile = $out.d
  deps = gcc
  description = Building $WHAT $out
"""
_USUAL_COMMAND = re.compile(
    r"\$\{LAUNCHER\}\$\{CODE_CHECK\}(.+) \$DEFINES \$INCLUDES \$FLAGS"
    r" -MD -MT \$out -MF \$DEP_FILE -o \$out -c \$in"
)
# With these, a compiler writes files of its own, reads something first, or takes another language.
_SPECIAL_FLAG = re.compile(
    r" (?:-include|-imacros|-x|-flto|-gsplit-dwarf|--coverage|-fprofile|-save-temps|-fmodule|@)"
)
_STATIC = re.compile(r"\bstatic\b")
_OBJECT_NAME = re.compile(r"""[^\s/"';]+\.o\b""")
_T = TypeVar("_T")

Run = list[Edge]
"""One run of the compiler takes these edges' sources. The first one's object stands for all."""


class Rewrite:
    """This works out how one stage's Ninja file changes."""

    def __init__(self, workspace: Workspace, build: Path, stage: Stage, graph: NinjaFile) -> None:
        self.changed: dict[Edge, str] = {}
        """These edges get a new text, which is empty if they are no longer needed."""
        self.added = _RULE
        """This text goes before that of CMake's file."""
        self._workspace = workspace
        self._build = build
        self._stage = stage
        self._graph = graph
        self._answers = file_api.Answers(workspace.real(build))
        self._survey = self._open_survey()
        self._search = cache(lambda flags: SearchPath(self._survey, build, unescape(flags)))
        self._source = cache(self._find_source)
        self._compiler = cache(self._find_compiler)
        self._headers: dict[Edge, str] = {}
        self._takers: dict[str, list[Edge]] = defaultdict(list)
        for edge in graph.edges:
            for name in edge.inputs:
                self._takers[name].append(edge)

    def apply(self, compiles: list[Edge]) -> list[Run]:
        """Fill in `changed` and `added`, write the files that they name, and return the runs."""
        needed = set(self._graph.needed_for(map(escape, self._stage.targets or ["all"])))
        runs = self._batch([edge for edge in compiles if edge in needed and self._can_change(edge)])
        if self._stage.precompile:
            self._precompile(runs)
        for run in runs:
            if len(run) > 1 or run[0] in self._headers:
                self.changed[run[0]] = self._statement(run)
        self._drop([edge for run in runs for edge in run[1:]])
        for name in _SCRIPTS:
            script = Path(__file__).with_name(name).read_text()
            self._workspace.write(self._build / _FOLDER / name, script, executable=True)
        self._survey.keep()
        return runs

    def _open_survey(self) -> Survey:
        generated: set[str] = set()
        for edge in self._graph.edges:
            if edge.rule == "CUSTOM_COMMAND":
                generated.update(unescape(name).rpartition("/")[2] for name in edge.outputs)
        name = digests.of_data([self._workspace.step.title, self._build.name])
        kept = self._workspace.context.store.use("scans", f"{name}.outlines")
        system_folders = self._answers.implicit("includeDirectories")
        return Survey(self._workspace.world, kept, system_folders, generated)

    def _can_change(self, edge: Edge) -> bool:
        own_launcher = f"{self._workspace.programs}/buildctl-cc"
        return (
            bool(self._compiler(edge.rule))
            and edge.inputs[1:2] != ["|"]
            and edge.variables.keys().isdisjoint(("CODE_CHECK", "dyndep"))
            and edge.variables.get("LAUNCHER", "").strip() in ("", own_launcher)
            and not _SPECIAL_FLAG.search(" " + edge.variables.get("FLAGS", ""))
            and self._survey.has(self._source(edge).path)
        )

    def _batch(self, edges: list[Edge]) -> list[Run]:
        stage = self._stage
        if not stage.batch:
            return [[edge] for edge in edges]
        patterns = [self._pattern(glob) for glob in stage.batch]
        named_objects = self._named_objects()
        folders = tuple(f"{self._workspace.source(name)}/" for name in self._workspace.step.folders)

        def may_batch(edge: Edge) -> bool:
            path = self._source(edge).path
            output = edge.outputs[0]
            rules = [taker.rule for taker in self._takers[output]]
            return (
                edge.rule.startswith("C_")
                and any(pattern.match(path) for pattern in patterns)
                and unescape(output).rpartition("/")[2] not in named_objects
                and all(rule == "phony" or "_LINKER__" in rule for rule in rules)
            )

        def kind(edge: Edge) -> Hashable:
            if not may_batch(edge):
                return edge
            return (edge.rule, self._command(edge), *self._takers[edge.outputs[0]])

        runs = []
        for group in _grouped(edges, kind):
            # A macro on the command line could make names static unnoticed.
            if len(group) == 1 or _STATIC.search(" ".join(self._command(group[0]))):
                runs += [[edge] for edge in group]
                continue
            owners = {self._source(edge): edge for edge in group}
            most_bytes = batches.MOST_BYTES_IF_PINNED
            if any(source.path.startswith(folders) for source in owners):
                most_bytes = batches.MOST_BYTES_IN_FOLDER
            for batch in batches.choose(list(owners), most_bytes):
                runs.append([owners[source] for source in batch])
        return runs

    def _precompile(self, runs: list[Run]) -> None:
        # Targets share a header only if they wait for the same generators, since one of those
        # might otherwise wait for the header.
        def kind(run: Run) -> Hashable:
            return self._command(run[0]), self._graph.generators(*run[0].order_only)

        for group in _grouped(runs, kind):
            for chosen in precompiled.choose([list(map(self._source, run)) for run in group]):
                header = self._add_header(group[chosen.users[0]][0], chosen.text)
                for user in chosen.users:
                    self._headers[group[user][0]] = header

    def _add_header(self, user: Edge, text: str) -> str:
        suffix, language = ".h", "c-header"
        if user.rule.startswith("CXX"):
            suffix, language = ".hpp", "c++-header"
        header = self._write([text, *self._command(user), *user.order_only], suffix, text)
        if self._takers[header]:
            return header
        self._takers[header].append(user)
        variables = self._variables(user, "precompiled header", f"-x {language} {header}", language)
        if any("Clang" in compiler.get("id", "") for compiler in self._answers.compilers):
            # The header would otherwise hold the times of its files, and could not be cached.
            variables["FLAGS"] = f"{variables.get('FLAGS', '')} -Xclang -fno-pch-timestamp"
        inputs = [header, "||", *user.order_only]
        self.added += statement([f"{header}.gch"], "buildctl", inputs, variables)
        return header

    def _statement(self, run: Run) -> str:
        first = run[0]
        what = "object"
        inputs = [*(edge.inputs[0] for edge in run), "|"]
        # Ninja quotes only $in and $out for the shell.
        fast = escape(shlex.quote(unescape(first.inputs[0])))
        if len(run) > 1:
            sources = list(map(self._source, run))
            what = f"{len(run)} files as"
            fast = self._write([first.rule, sources[0].path], ".c", batches.text(sources))
            inputs.append(fast)
        if first in self._headers:
            fast = f"-include {self._headers[first]} {fast}"
            inputs.append(f"{self._headers[first]}.gch")
        inputs += ["||", *first.order_only]
        variables = self._variables(first, what, fast, "-")
        return statement(first.outputs, "buildctl", inputs, variables)

    def _drop(self, edges: list[Edge]) -> None:
        objects = {edge.outputs[0] for edge in edges}
        for taker in {taker for name in objects for taker in self._takers[name]}:
            inputs = [name for name in taker.inputs if name not in objects]
            self.changed[taker] = statement(taker.outputs, taker.rule, inputs, taker.variables)
        self.changed |= dict.fromkeys(edges, "")

    def _find_source(self, edge: Edge) -> CompiledSource:
        path = os.path.join(self._build, unescape(edge.inputs[0]))  # noqa: PTH118
        flags = f"{edge.variables.get('INCLUDES', '')} {edge.variables.get('FLAGS', '')}"
        return CompiledSource(os.path.normpath(path), self._search(flags))

    def _find_compiler(self, rule: str) -> str:
        """Return a rule's compiler, or nothing if its command is not the usual one."""
        command = _USUAL_COMMAND.fullmatch(self._graph.commands.get(rule, ""))
        return command[1] if command else ""

    def _command(self, edge: Edge) -> tuple[str, ...]:
        settings = [edge.variables.get(name, "") for name in ("DEFINES", "INCLUDES", "FLAGS")]
        return (self._compiler(edge.rule), *settings)

    def _variables(self, edge: Edge, what: str, fast: str, language: str) -> dict[str, str]:
        own = {"WHAT": what, "FAST": fast, "LANGUAGE": language}
        return edge.variables | own | {"COMPILER": self._compiler(edge.rule)}

    def _pattern(self, glob: str) -> re.Pattern[str]:
        """Return what one of the recipe's globs matches, which must be at least one file."""
        paths = {name: literal(path) for name, path in self._workspace.paths.items()}
        first_source = next(iter(self._workspace.step.recipe.sources))
        whole = f"{paths[f'sources.{first_source}']}/{glob}"
        if glob.startswith("$("):
            whole = lookups.finish(glob, paths)
        pattern = re.compile(translate(whole.replace("**/", "*")))
        if not any(map(pattern.match, self._survey.paths)):
            raise UsageError(
                f"no file matches {glob}",
                place=place_of(glob),
                remedy="write a glob within the first source, such as src/*.c,"
                " or begin it with $(sources.NAME)",
            )
        return pattern

    def _named_objects(self) -> set[str]:
        """Return the objects that a command or an install rule asks for by name."""
        texts = []
        for edge in self._graph.edges:
            for name in ("COMMAND", "LINK_LIBRARIES", "POST_BUILD"):
                texts.append(edge.variables.get(name, ""))
        for path in self._survey.paths:
            if path.endswith("/cmake_install.cmake"):
                texts.append(os.fsdecode(self._survey.read(path)))
        return set(_OBJECT_NAME.findall(" ".join(texts)))

    def _write(self, identity: list[str], suffix: str, text: str) -> str:
        """Write a file. Its name goes into objects, so it does not depend on the sandbox."""
        root = str(self._workspace.root)
        digest = digests.of_data([part.replace(root, "") for part in identity])
        name = f"{_FOLDER}/{digest[:12]}{suffix}"
        folder = self._workspace.world.folder / self._build.relative_to(root)
        (folder / _FOLDER).mkdir(exist_ok=True)
        (folder / name).write_bytes(os.fsencode(text))
        return name


def _grouped(items: Iterable[_T], key: Callable[[_T], Hashable]) -> list[list[_T]]:
    groups: dict[Hashable, list[_T]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())
