"""This module reads CMake's trace, which has every command that has run, with its arguments."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

_ERROR = re.compile(r"(?m)^CMake Error at (.+):(\d+) \(\w+\):\n((?:  .*\n|\n)*)")
_CONDITION = re.compile(r"(?im)^[ \t]*(if|elseif|endif)[ \t]*\(([^)]*)")
_NAME = re.compile(r"[A-Za-z_][\w+-]*")


class Call(Struct, frozen=True):
    """This is one run of one command, in the words of CMake's trace."""

    cmd: str
    args: list[str]
    file: str
    line: int
    global_frame: int

    @property
    def command(self) -> str:
        """Return the command's name, which a project may spell in any case."""
        return self.cmd.lower()


class Stop(Struct, frozen=True):
    """This is an error of CMake's."""

    place: str
    message: str
    conditions: list[str]
    """These names stand in the conditions under which CMake came here, the innermost first."""
    package: str
    """If the error is that a package was not found, this is its name."""
    content: str
    """If FetchContent was fetching something, this is the project's name for that."""


class Trace:
    """This is what one run of CMake has done. `read` returns the text of a file that it saw."""

    def __init__(self, text: str, read: Callable[[Path], str]) -> None:
        self._read = read
        self._calls = []
        decoder = msgspec.json.Decoder(Call)
        for line in text.split("\n"):
            # The first line is a header, and the last one may be cut off.
            with suppress(ValueError):
                self._calls.append(decoder.decode(line))

    def arguments_of(self, *commands: str) -> Iterator[list[str]]:
        """Yield the arguments of each call of these commands that has any."""
        for call in self._calls:
            if call.args and call.command in commands:
                yield call.args

    def stops(self, output: str) -> list[Stop]:
        """Return the errors in CMake's output, each with what led to it."""
        stops = []
        for file, line, message in _ERROR.findall(output):
            stack = self._stack_at(Path(file).name, int(line))
            conditions = []
            for call in stack:
                conditions += self._names_in_conditions(call)
            if _first_argument(stack, "project"):
                # The conditions that chose the project's languages have ended by now.
                for words in self.arguments_of("if"):
                    conditions += words
            stop = Stop(
                place=f"{file}:{line}",
                message=" ".join(message.split()),
                conditions=list(dict.fromkeys(conditions)),
                package=self._missing_package(stack),
                content=_first_argument(stack, "__fetchcontent_populate", "fetchcontent_populate"),
            )
            stops.append(stop)
        return stops

    def _stack_at(self, file_name: str, line: int) -> list[Call]:
        """Return the last call at a place, and then the calls that it lies within."""
        stack: list[Call] = []
        for call in reversed(self._calls):
            if stack:
                if call.global_frame < stack[-1].global_frame:
                    stack.append(call)
            elif call.line == line and Path(call.file).name == file_name:
                stack.append(call)
        return stack

    def _missing_package(self, stack: list[Call]) -> str:
        """A project either has `find_package` fail, or looks at NAME_FOUND and fails itself."""
        package = _first_argument(stack, "find_package")
        if package or not stack or stack[0].command != "message":
            return package
        names = [name.upper() for name in self._names_in_conditions(stack[0])]
        packages = {words[0].upper(): words[0] for words in self.arguments_of("find_package")}
        for name in names:
            if name.endswith("_FOUND") and name.removesuffix("_FOUND") in packages:
                return packages[name.removesuffix("_FOUND")]
        return ""

    def _names_in_conditions(self, call: Call) -> list[str]:
        """Return the names in the `if` blocks round a call, whose ends the trace does not show.

        This is only a guess from the text, so whoever acts on a name must try what it does.
        """
        before = "\n".join(self._read(Path(call.file)).split("\n")[: call.line - 1])
        open_blocks: list[list[str]] = []
        for keyword, condition in _CONDITION.findall(before):
            if keyword.lower() == "if":
                open_blocks.append(_NAME.findall(condition))
            elif open_blocks and keyword.lower() == "elseif":
                open_blocks[-1][:0] = _NAME.findall(condition)
            elif open_blocks:
                open_blocks.pop()
        names = []
        for block in reversed(open_blocks):
            names += block
        return names


def _first_argument(stack: list[Call], *commands: str) -> str:
    for call in stack:
        if call.args and call.command in commands:
            return call.args[0]
    return ""
