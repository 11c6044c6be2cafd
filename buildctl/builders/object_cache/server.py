"""The server answers the compilers of one command of a build from the cache.

Each compiler is started through the script `buildctl-cache`, which asks here before it compiles
and reports here afterwards. One server for all of them reads each header only once.
"""

import os
import queue
import sys
import threading
from collections import Counter
from contextlib import suppress
from typing import Any

from buildctl.builders.object_cache import assemblers, checks
from buildctl.builders.object_cache.assemblers import CLANG, GCC, Assemblers
from buildctl.builders.object_cache.command import NO_TIMES_IN_HEADER, CompileCommand
from buildctl.builders.object_cache.dependencies import FileSystem, read_file, read_rule
from buildctl.builders.object_cache.results import Ending, Results
from buildctl.builders.object_cache.storage import ObjectStorage

COMPILED = "buildctl: compiled "
REUSED = "buildctl: reused "
"""The log gets a line that starts with one of these for each object."""
SUMMARY = "buildctl: object cache: "
"""The lines that follow them start with this."""

# Commands name these precompiled headers with -include. gcc may find others without a trace.
_NAMED_HEADERS = ("/.buildctl/", "/cmake_pch.")
_THREADS = 4
_PLAIN = "compile"
_EMBEDS = "clang's assembler may read further files"


class Server:
    """This answers the requests of one command's compilers."""

    def __init__(self, exchange: str, settings: dict[str, Any]) -> None:
        self._exchange = exchange
        self._work_name = settings["work"]
        self._files = FileSystem(settings["pinned"], exchange)
        self._storage = ObjectStorage(settings["storage"])
        self._results = Results(self._storage, self._files, settings["toolchain"])
        self._assemblers = Assemblers(self._files)
        self._running: dict[str, CompileCommand] = {}
        self._has_unnamed_precompiled_header = False
        self._lines: list[str] = []
        self._obstacles: list[str] = []
        self._reused_checks: list[bool] = []

    def serve(self, pipe: int) -> None:
        """Answer in several threads, so that a large precompiled header keeps nobody waiting."""
        waiting: queue.SimpleQueue[bytes] = queue.SimpleQueue()

        def work() -> None:
            while True:
                self._answer(waiting.get())

        for _ in range(_THREADS):
            threading.Thread(target=work, daemon=True).start()
        with open(pipe, "rb") as requests:
            for line in requests:
                waiting.put(line)

    def close(self) -> None:
        """Note which results the build has used, and print the lines for its log."""
        if self._results.used:
            with suppress(OSError):
                earlier = self._storage.used(self._work_name)
                self._storage.set_used(self._work_name, earlier + self._results.used)
        sys.stdout.buffer.write(os.fsencode("".join(f"{line}\n" for line in self._log())))
        sys.stdout.flush()

    def _answer(self, line: bytes) -> None:
        """Answer one request: the script's process, its pipe, and `find` or an exit status."""
        process, pipe, verb = line.decode().split()
        request = f"{self._exchange}/{process}"
        answer = _PLAIN if verb == "find" else "done"
        try:
            if verb == "find":
                self._files.now = os.stat(request).st_ctime_ns
                answer = self._find(request, _read_command(request, process))
            else:
                answer = self._finish(request, self._running[request], int(verb))
        except OSError:
            # A cache that cannot be read or written only costs time.
            pass
        except Exception as error:
            self._lines.append(f"{SUMMARY}a request failed: {error!r}")
        finally:
            with suppress(OSError):
                _write(f"/proc/{process}/fd/{pipe}", f"{answer}\n".encode())

    def _log(self) -> list[str]:
        lines = list(self._lines)
        if self._reused_checks:
            share = f"{sum(self._reused_checks)} of {len(self._reused_checks)}"
            lines.append(f"{SUMMARY}remembered {share} runs of the compiler for CMake's checks")
        for obstacle, count in Counter(self._obstacles).most_common():
            compiles = "1 compile" if count == 1 else f"{count} compiles"
            lines.append(f"{SUMMARY}{compiles} could not be cached, because {obstacle}")
        return lines

    def _find(self, request: str, command: CompileCommand) -> str:
        """Restore the result, or else write the command that makes it and lists its inputs."""
        if command.makes_precompiled_header and not _is_named(command.output):
            self._has_unnamed_precompiled_header = True
        obstacle = self._obstacle(command)
        if obstacle:
            self._note_run(command, is_reused=False)
            self._note_obstacle(command, obstacle)
            return _PLAIN
        ending = self._results.restore(command)
        self._note_run(command, is_reused=ending is not None)
        if ending is None:
            words = self._reporting_command(request, command)
            _write(f"{request}.command", os.fsencode("".join(f"{word}\0" for word in words)))
            self._running[request] = command
            return "compile-and-report"
        if not (ending.printed or ending.messages):
            return f"found {ending.status}"
        _write(f"{request}.printed", ending.printed)
        _write(f"{request}.messages", ending.messages)
        return f"found-with-messages {ending.status}"

    def _obstacle(self, command: CompileCommand) -> str:
        """Return why a command is not cached, or nothing if it is."""
        if command.obstacle:
            return command.obstacle
        if command.links:
            is_check = checks.is_check(command)
            if not (is_check and checks.links_only_known_files(command, self._files)):
                return "the command links"
        if not self._files.is_pinned(command.words[0]):
            return "the compiler is not part of the toolchain"
        family = self._assemblers.family(command)
        if not family:
            return "the compiler is neither gcc nor clang"
        if any(os.path.isdir(command.absolute(f"{name}.gch")) for name in command.forced_includes):
            return "the compiler chooses from a folder of precompiled headers"
        if family == GCC and self._has_unnamed_precompiled_header:
            return "the build has made a precompiled header by a rule of its own"
        return ""

    def _reporting_command(self, request: str, command: CompileCommand) -> list[str]:
        if not command.sources:
            return command.words
        for leftover in (f"{request}.headers", f"{request}.assembled"):
            with suppress(FileNotFoundError):
                os.unlink(leftover)
        # -MMD would leave out the headers in folders that the project gives with -isystem.
        words = [word for word in command.words if word != "-MMD"]
        words += ["-MD", "-MF", command.dependency_file or f"{request}.headers"]
        if command.makes_precompiled_header and self._assemblers.family(command) == CLANG:
            words += ["-Xclang", NO_TIMES_IN_HEADER]
        return words + self._assemblers.flags(command, f"{request}.assembled")

    def _finish(self, request: str, command: CompileCommand, status: int) -> str:
        """Keep the result of a run that has just ended, or else have it made the plain way."""
        ending = Ending(status, read_file(f"{request}.printed"), read_file(f"{request}.messages"))
        if status and assemblers.has_met_guard(ending.messages):
            self._note_obstacle(command, _EMBEDS)
            return _PLAIN
        is_answer = checks.is_check(command) and checks.is_certain_failure(ending.messages)
        if status == 0 or (status == 1 and is_answer):
            self._keep(request, command, ending)
        return "done"

    def _keep(self, request: str, command: CompileCommand, ending: Ending) -> None:
        """Keep a result, unless its inputs are in doubt."""
        read = list(command.sources)
        if command.sources:
            headers = read_rule(command.dependency_file or f"{request}.headers")
            read += [command.absolute(path) for path in headers if path != assemblers.GUARD]
            assembled = self._assemblers.files_read(command, f"{request}.assembled", ending.status)
            if assembled is None:
                self._note_obstacle(command, _EMBEDS)
                return
            read += assembled
        dependencies = self._files.describe(command, read)
        if dependencies is None:
            self._note_obstacle(command, "a macro makes the name for a __has_include")
            return
        started = os.stat(f"{request}.command").st_mtime_ns
        for path in (*dependencies.files, *dependencies.listing):
            if os.stat(path).st_ctime_ns > started:
                self._note_obstacle(command, "a file changed while the compiler ran")
                return
        self._results.keep(command, dependencies, ending)

    def _note_run(self, command: CompileCommand, *, is_reused: bool) -> None:
        if checks.is_check(command):
            self._reused_checks.append(is_reused)
        elif not command.links:
            start = REUSED if is_reused else COMPILED
            self._lines += [start + source for source in command.sources]

    def _note_obstacle(self, command: CompileCommand, obstacle: str) -> None:
        if not (command.links or checks.is_check(command)):
            self._obstacles.append(obstacle)


def _read_command(request: str, process: str) -> CompileCommand:
    cwd, *words = os.fsdecode(read_file(request)).split("\0")[:-1]
    variables = os.fsdecode(read_file(f"/proc/{process}/environ")).split("\0")
    pairs = [variable.partition("=") for variable in variables if variable]
    return CompileCommand(words, cwd, {name: value for name, _, value in pairs})


def _is_named(precompiled_header: str) -> bool:
    return any(mark in precompiled_header for mark in _NAMED_HEADERS)


def _write(path: str, content: bytes) -> None:
    with open(path, "wb") as file:
        file.write(content)
