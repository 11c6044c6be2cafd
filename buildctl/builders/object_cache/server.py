"""The server runs one command of a build, and meanwhile answers its compilers from the cache.

Each compiler is started through the script `buildctl-cache`, which asks here before it compiles
and reports here afterwards. One server for all of them reads each header only once.
"""

import hashlib
import marshal
import os
import queue
import subprocess
import sys
import threading
from contextlib import suppress

from buildctl.builders.object_cache.command import NO_TIMES_IN_HEADER, CompileCommand
from buildctl.builders.object_cache.dependencies import FileSystem, read_rule
from buildctl.builders.object_cache.storage import ObjectStorage

VARIABLE = "BUILDCTL_OBJECT_CACHE"
"""This variable names the folder through which the script and the server talk."""
COMPILED = "buildctl: compiled "
REUSED = "buildctl: reused "
"""The log gets a line that starts with one of these for each object."""

# These differ from run to run, and no compiler reads them.
_VOLATILE = frozenset((VARIABLE, "MAKEFLAGS", "MFLAGS", "MAKELEVEL", "OLDPWD", "SHLVL", "_"))
_VOLATILE |= {"http_proxy", "https_proxy", "ftp_proxy"}
# Commands name these precompiled headers with -include. Others may be found without a trace.
_NAMED_HEADERS = ("/.buildctl/", "/cmake_pch.")


class Server:
    """This answers the requests of one command's compilers."""

    def __init__(self, exchange: str, toolchain: str, storage: ObjectStorage, files: FileSystem):
        self.log: list[str] = []
        self._exchange = exchange
        self._toolchain = toolchain
        self._storage = storage
        self._files = files
        self._is_gcc: dict[str, bool] = {}
        self._has_unnamed_precompiled_header = False

    def answer(self, line: bytes) -> None:
        """Answer one request, which names a verb, the script's process, and its pipe."""
        verb, process, pipe = line.decode().split()
        request = f"{self._exchange}/{process}"
        answer = "compile"
        try:
            if verb == "find":
                answer = self._find(request, _read_command(request, process))
            else:
                self._keep(request, _read_command(request, process))
        except OSError:
            # A cache that cannot be read or written only costs time.
            pass
        finally:
            with suppress(OSError), open(f"/proc/{process}/fd/{pipe}", "w") as reply:
                reply.write(f"{answer}\n")

    def _find(self, request: str, command: CompileCommand) -> str:
        """Restore the object, or else write the command that compiles it and lists its inputs."""
        if command.makes_precompiled_header and not _is_named(command.output):
            self._has_unnamed_precompiled_header = True
        if self._has_unnamed_precompiled_header or not self._may_cache(command):
            if "-c" in command.words:
                self.log += [COMPILED + source for source in command.sources]
            return "compile"
        for cached in self._storage.variants(self._key(command)):
            if self._files.are_unchanged(cached.dependencies) and self._storage.restore(cached):
                for path, digest in cached.blobs.items():
                    self._files.remember(path, digest)
                _write(f"{request}.messages", cached.messages)
                self.log.append(REUSED + command.sources[0])
                return "found"
        # -MMD would leave out the headers in folders that the project gives with -isystem.
        words = [word for word in command.words if word != "-MMD"]
        words += ["-MD", "-MF", command.dependency_file or f"{request}.headers"]
        if self._has_gnu_assembler(command):
            words.append(f"-Wa,--MD,{request}.assembled")
        for leftover in (f"{request}.headers", f"{request}.assembled"):
            with suppress(FileNotFoundError):
                os.unlink(leftover)
        _write(f"{request}.command", os.fsencode("".join(f"{word}\0" for word in words)))
        self.log.append(COMPILED + command.sources[0])
        return "compile-and-report"

    def _keep(self, request: str, command: CompileCommand) -> None:
        """Keep an object that has just been compiled, unless its inputs are in doubt."""
        headers = read_rule(command.dependency_file or f"{request}.headers")
        read = [*command.sources, *map(command.absolute, headers)]
        if self._has_gnu_assembler(command):
            # The assembler also lists the compiler's own output, which is gone by now.
            assembled = map(command.absolute, read_rule(f"{request}.assembled"))
            read += filter(os.path.isfile, assembled)
        own = [path for path in read if not self._files.is_pinned(path)]
        if not self._is_gcc[command.words[0]] and self._files.has_assembly(own):
            # clang does not say what its assembler reads.
            return
        dependencies = self._files.describe(command, read)
        started = os.stat(f"{request}.command").st_mtime_ns
        for path in (*dependencies.files, *dependencies.listing):
            if os.stat(path).st_ctime_ns > started:
                return
        outputs = list(filter(None, [command.output, command.dependency_file]))
        with open(f"{request}.messages", "rb") as file:
            self._storage.add(self._key(command), dependencies, outputs, file.read())

    def _may_cache(self, command: CompileCommand) -> bool:
        compiler = command.words[0]
        if not (command.is_cacheable and self._files.is_pinned(compiler)):
            return False
        if compiler not in self._is_gcc:
            said = subprocess.run([compiler, "--version"], capture_output=True, check=False).stdout
            self._is_gcc[compiler] = b"Free Software Foundation" in said
        if command.makes_precompiled_header and not self._is_gcc[compiler]:
            return NO_TIMES_IN_HEADER in command.words
        return True

    def _has_gnu_assembler(self, command: CompileCommand) -> bool:
        is_assembled = not (command.is_link_time_optimised or command.makes_precompiled_header)
        return is_assembled and self._is_gcc[command.words[0]]

    def _key(self, command: CompileCommand) -> str:
        environment = sorted(
            pair for pair in command.environment.items() if pair[0] not in _VOLATILE
        )
        source = self._files.digest(command.sources[0])
        parts = (self._toolchain, marshal.version, command.cwd, command.words, environment, source)
        return hashlib.sha256(ascii(parts).encode()).hexdigest()


def main() -> None:
    """Run as `SETTINGS COMMAND...`, where SETTINGS is the file that the workspace has written."""
    with open(sys.argv[1], "rb") as file:
        settings = marshal.load(file)
    exchange = f"{settings['temporary']}/objects-{os.urandom(4).hex()}"
    os.mkdir(exchange)
    os.mkfifo(f"{exchange}/requests")
    files = FileSystem(settings["pinned"], settings["sources"])
    server = Server(exchange, settings["toolchain"], ObjectStorage(settings["storage"]), files)
    threading.Thread(target=_serve, args=(server, f"{exchange}/requests"), daemon=True).start()
    status = subprocess.call(sys.argv[2:], env=os.environ | {VARIABLE: exchange}, close_fds=False)
    os.unlink(f"{exchange}/requests")
    sys.stdout.buffer.write(os.fsencode("".join(f"{line}\n" for line in server.log)))
    sys.stdout.flush()
    os._exit(status if status >= 0 else 128 - status)


def _serve(server: Server, pipe: str) -> None:
    """Answer in several threads, so that a large precompiled header keeps nobody else waiting."""
    waiting: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def work() -> None:
        while True:
            try:
                server.answer(waiting.get())
            except Exception as error:
                server.log.append(f"buildctl: the object cache failed: {error!r}")

    for _ in range(4):
        threading.Thread(target=work, daemon=True).start()
    # Opened for writing too, the pipe does not end when one writer closes it.
    with open(os.open(pipe, os.O_RDWR), "rb") as requests:
        for line in requests:
            waiting.put(line)


def _read_command(request: str, process: str) -> CompileCommand:
    with open(request, "rb") as file:
        cwd, *words = os.fsdecode(file.read()).split("\0")[:-1]
    with open(f"/proc/{process}/environ", "rb") as file:
        pairs = [entry.partition("=") for entry in os.fsdecode(file.read()).split("\0")]
    return CompileCommand(words, cwd, {name: value for name, _, value in pairs})


def _is_named(precompiled_header: str) -> bool:
    return any(mark in precompiled_header for mark in _NAMED_HEADERS)


def _write(path: str, content: bytes) -> None:
    with open(path, "wb") as file:
        file.write(content)
