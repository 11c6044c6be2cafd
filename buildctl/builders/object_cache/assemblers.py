"""This module finds out what the assembler reads, which no dependency file of the compiler's lists.

GNU as is asked for a list of its own. clang's assembler cannot give one, so it is forbidden to read
any file: see scripts/assembler-guard.h.
"""

import os
import re

from buildctl.builders.object_cache.command import CompileCommand
from buildctl.builders.object_cache.dependencies import FileSystem, read_rule

GCC = "gcc"
CLANG = "clang"
GUARD = f"{os.path.dirname(os.path.dirname(__file__))}/scripts/assembler-guard.h"

_CONDAS_GCC = re.compile(r".*-conda-linux-gnu-(gcc|g\+\+|cc|c\+\+)")
_CLANG = re.compile(r".*/clang(\+\+)?(-\d+)?")
# The assembler's own macros and loops could put one of the first two together.
_MAY_READ = re.compile(rb"(?i)\.(incbin|include|macro|irpc?)\b")
_FLAGS_OF_ONE_SOURCE = ("-o", "-MF", "-MT", "-MQ")


class Assemblers:
    """This knows the assembler behind each compiler of a build."""

    def __init__(self, files: FileSystem) -> None:
        self._files = files
        self._families: dict[str, str] = {}
        self._verdicts: dict[tuple[str, ...], bool] = {}

    def family(self, command: CompileCommand) -> str:
        """Return GCC or CLANG, or nothing for any other compiler."""
        compiler = command.words[0]
        if compiler not in self._families:
            self._families[compiler] = _family_of(command)
        return self._families[compiler]

    def flags(self, command: CompileCommand, list_file: str) -> list[str]:
        """Return the flags with which the assembler lists its files there, or reads none."""
        if not self._is_run(command):
            return []
        if self._is_gnu(command):
            return [f"-Wa,--MD,{list_file}"]
        return ["-include", GUARD]

    def files_read(self, command: CompileCommand, list_file: str, status: int) -> list[str] | None:
        """Return what the assembler has read in a run with those flags, or None if in doubt."""
        if self._is_run(command) and self._is_gnu(command):
            if status and not os.path.exists(list_file):
                # The compiler has failed before the assembler's turn.
                return []
            # The assembler also lists the compiler's own output, which is gone by now.
            return list(filter(os.path.isfile, map(command.absolute, read_rule(list_file))))
        if self.family(command) == GCC or command.makes_precompiled_header:
            return []
        if command.is_link_time_optimised:
            # clang assembles the code outside functions at once, to learn of its symbols.
            words = [command.words[0], "-w", "-x", "ir", command.output]
            return None if command.has_fat_objects or _may_read(words, command) else []
        if command.forced_includes or command.precompiled_headers:
            return None if self._may_read_before_guard(command) else []
        return []

    def _is_run(self, command: CompileCommand) -> bool:
        if command.makes_precompiled_header:
            return False
        if any(source.endswith(".S") for source in command.sources):
            return True
        if self.family(command) == GCC:
            return command.has_fat_objects or not command.is_link_time_optimised
        return not command.is_link_time_optimised

    def _is_gnu(self, command: CompileCommand) -> bool:
        return self.family(command) == GCC or command.asks_for_external_assembler

    def _may_read_before_guard(self, command: CompileCommand) -> bool:
        """Ask about the headers that a command names, whose code comes before the guard."""
        source = command.sources[0]
        if source.endswith(".S"):
            return True
        words = []
        remaining = iter(command.words)
        for word in remaining:
            if word in _FLAGS_OF_ONE_SOURCE:
                next(remaining, "")
            elif command.absolute(word) == source:
                # An empty source of the same language leaves only the code of those headers.
                words.append(self._files.empty_file(os.path.splitext(source)[1]))
            elif word not in ("-c", "-MD", "-MMD", "-MP"):
                words.append(word)
        headers = [*map(command.absolute, command.forced_includes), *command.precompiled_headers]
        versions = [self._files.digest(path) for path in headers if os.path.isfile(path)]
        question = (command.cwd, *words, *versions)
        if question not in self._verdicts:
            self._verdicts[question] = _may_read([*words, "-w"], command)
        return self._verdicts[question]


def has_met_guard(messages: bytes) -> bool:
    """Tell whether a run of clang may have failed only because of the guard."""
    return os.path.basename(GUARD).encode() in messages


def _family_of(command: CompileCommand) -> str:
    compiler = command.words[0]
    if _CONDAS_GCC.fullmatch(compiler):
        return GCC
    if _CLANG.fullmatch(compiler):
        return CLANG
    said = _output_of([compiler, "--version"], command) or b""
    if b"Free Software Foundation" in said:
        return GCC
    return CLANG if b"clang version" in said.lower() else ""


def _may_read(words: list[str], command: CompileCommand) -> bool:
    """Have clang print its intermediate code, and tell whether any assembly may read files."""
    code = _output_of([*words, "-S", "-emit-llvm", "-o", "-"], command)
    return code is None or _MAY_READ.search(code) is not None


def _output_of(words: list[str], beside: CompileCommand) -> bytes | None:
    # Few commands need this, and the first compiler of each waits for the server's imports.
    import subprocess

    finished = subprocess.run(
        words, cwd=beside.cwd, env=beside.environment, capture_output=True, check=False
    )
    return None if finished.returncode else finished.stdout
