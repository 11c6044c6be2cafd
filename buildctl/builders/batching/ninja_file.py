"""This module reads the build.ninja that CMake writes, as edges that can be changed."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from pathlib import Path

_EDGE = re.compile(r"(?m)^(build [^$:\n]*(?:\$.[^$:\n]*)*: \S+.*\n(?: .*\n)*)")
_FIRST_LINE = re.compile(r"build ([^$:\n]*(?:\$.[^$:\n]*)*): (\S+)(.*)\n")
_VARIABLE = re.compile(r"(?m)^ +(\S+) = ?(.*)")
_COMMAND = re.compile(r"(?m)^rule (\S+)\n(?: .*\n)*?  command = (.*)")
_WORD = re.compile(r"(?:\$.|[^ $]+)+")


class Edge:
    """This is one `build` statement. Its paths and values keep Ninja's escapes."""

    def __init__(self, text: str) -> None:
        first_line = _FIRST_LINE.match(text)
        assert first_line
        self.text = text
        self.outputs = _words(first_line[1])
        self.rule: str = first_line[2]
        self.inputs = _words(first_line[3])
        """These include the `|` and `||` that come before implicit and order-only inputs."""

    @cached_property
    def variables(self) -> dict[str, str]:
        """Return the variables that the statement sets."""
        return dict(_VARIABLE.findall(self.text))

    @property
    def order_only(self) -> list[str]:
        """Return the inputs that must merely be built first."""
        if "||" not in self.inputs:
            return []
        return self.inputs[self.inputs.index("||") + 1 :]


class NinjaFile:
    """This is the Ninja file of a configured build folder."""

    def __init__(self, folder: Path, seen_folder: Path) -> None:
        self._folder = folder
        self._seen_folder = seen_folder
        parts = _EDGE.split(os.fsdecode((folder / "build.ninja").read_bytes()))
        self._between_edges = parts[::2]
        self.edges = [Edge(text) for text in parts[1::2]]
        self.runs_anything = cache(self._runs_anything)

    @cached_property
    def commands(self) -> dict[str, str]:
        """Return the command of each rule."""
        rules = (self._folder / "CMakeFiles/rules.ninja").read_bytes()
        return dict(_COMMAND.findall(os.fsdecode(rules)))

    @cached_property
    def takers(self) -> dict[str, list[Edge]]:
        """Return the edges that have each file as an input."""
        takers = defaultdict(list)
        for edge in self.edges:
            for name in edge.inputs:
                takers[name].append(edge)
        return takers

    def needed_for(self, targets: Iterable[str]) -> set[Edge]:
        """Return the edges that building the targets runs."""
        pending = list(targets)
        found = set()
        while pending:
            edge = self._makers.get(pending.pop())
            if edge and edge not in found:
                found.add(edge)
                pending += edge.inputs
        return found

    def text(self, replacements: Mapping[Edge, str]) -> str:
        """Return the file, with other text in the place of some edges."""
        pieces = [self._between_edges[0]]
        for edge, after in zip(self.edges, self._between_edges[1:], strict=True):
            pieces += [replacements.get(edge, edge.text), after]
        return "".join(pieces)

    @cached_property
    def _makers(self) -> dict[str, Edge]:
        here = escape(f"{self._seen_folder}/")
        makers = {}
        for edge in self.edges:
            for output in edge.outputs:
                makers[output.replace("${cmake_ninja_workdir}", here)] = edge
        makers.pop("|", None)
        return makers

    def _runs_anything(self, *targets: str) -> bool:
        """Tell whether building the targets runs any command."""
        return any(edge.rule != "phony" for edge in self.needed_for(targets))


def statement(
    outputs: list[str], rule: str, inputs: list[str], variables: Mapping[str, str]
) -> str:
    """Return the text of a `build` statement."""
    lines = [f"build {' '.join(outputs)}: {' '.join([rule, *inputs])}\n"]
    lines += [f"  {name} = {value}\n" for name, value in variables.items()]
    return "".join(lines)


def escape(path: str) -> str:
    """Return a path as a Ninja file spells it."""
    return path.replace("$", "$$").replace(" ", "$ ").replace(":", "$:")


def unescape(text: str) -> str:
    """Return what a text of a Ninja file stands for."""
    if "$" not in text:
        return text
    return re.sub(r"\$([$ :])", r"\1", text)


def _words(text: str) -> list[str]:
    if "$" in text:
        return _WORD.findall(text)
    return list(filter(None, text.split(" ")))
