"""The build.ninja that CMake writes, as edges that can be changed and written out again."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

_EDGE = re.compile(r"(?m)^build ([^$:\n]*(?:\$.[^$:\n]*)*): (\S+)(.*)\n((?: .*\n)*)")
_COMMAND = re.compile(r"(?m)^rule (\S+)\n(?: .*\n)*?  command = (.*)")
_WORD = re.compile(r"(?:\$.|[^ $]+)+")


@dataclass(eq=False)
class Edge:
    """Paths and values are as the file has them, with Ninja's escapes."""

    outputs: list[str]
    rule: str
    inputs: list[str]
    """With the `|` and `||` that come before implicit and order-only inputs."""
    variables: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        variables = "".join(f"  {name} = {value}\n" for name, value in self.variables.items())
        return f"build {' '.join(self.outputs)}: {' '.join([self.rule, *self.inputs])}\n{variables}"

    @property
    def named_outputs(self) -> list[str]:
        """CMake lists each a second time, by its whole path, after a `|`."""
        return self.outputs[: self.outputs.index("|")] if "|" in self.outputs else self.outputs

    @property
    def order_only(self) -> list[str]:
        return self.inputs[self.inputs.index("||") + 1 :] if "||" in self.inputs else []


class NinjaFile:
    def __init__(self, folder: Path, seen_folder: Path) -> None:
        text = _read(folder / "build.ninja")
        self.commands: dict[str, str] = dict(
            _COMMAND.findall(_read(folder / "CMakeFiles/rules.ninja"))
        )
        self.edges: list[Edge] = []
        parts = _EDGE.split(text)
        for outputs, rule, inputs, variables in zip(
            *(parts[n::5] for n in range(1, 5)), strict=True
        ):
            pairs = (line.lstrip(" ").partition(" =") for line in variables.split("\n")[:-1])
            values = {name: value[1:] for name, _, value in pairs}
            self.edges.append(Edge(_WORD.findall(outputs), rule, _WORD.findall(inputs), values))
        self._between = parts[::5]
        made = ((output, edge) for edge in self.edges for output in edge.outputs if output != "|")
        here = escape(f"{seen_folder}/")
        self._makers = {
            output.replace("${cmake_ninja_workdir}", here): edge for output, edge in made
        }
        self.generators = cache(self._generators)

    def needed_for(self, targets: Iterable[str]) -> list[Edge]:
        """The edges that building these runs, in the file's order."""
        pending, found = list(targets), set()
        while pending:
            if (edge := self._makers.get(pending.pop())) and edge not in found:
                found.add(edge)
                pending += edge.inputs
        return [edge for edge in self.edges if edge in found]

    def _generators(self, *order_only: str) -> tuple[Edge, ...]:
        """What must really run before an edge with these order-only inputs."""
        return tuple(edge for edge in self.needed_for(order_only) if edge.rule != "phony")

    def text(self, replacements: dict[Edge, str]) -> bytes:
        edges = (replacements[edge] if edge in replacements else str(edge) for edge in self.edges)
        pieces = (before + edge for before, edge in zip(self._between, edges, strict=False))
        return "".join([*pieces, self._between[-1]]).encode(errors="surrogateescape")


def escape(path: str) -> str:
    return re.sub(r"([$ :])", r"$\1", path)


def unescape(text: str) -> str:
    return re.sub(r"\$([$ :])", r"\1", text) if "$" in text else text


def _read(path: Path) -> str:
    return path.read_bytes().decode(errors="surrogateescape")
