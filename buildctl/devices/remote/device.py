"""A remote device has files of its own, so inputs are sent to it and outputs are fetched."""

import io
import itertools
import re
import shlex
import signal
import stat
import tarfile
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from buildctl.core import digests, process
from buildctl.core.errors import BuildctlError, MissingError, UsageError
from buildctl.devices.bundles import UnpackedBundle
from buildctl.devices.debugging import backtrace, crash_handler, gdb_install
from buildctl.devices.debugging.gdb import GdbTarget
from buildctl.devices.device import ConnectedDevice, Invocation, RunningProgram
from buildctl.devices.remote import outputs
from buildctl.devices.remote.session import AgentSession
from buildctl.devices.remote.transfer import FileTransfer
from buildctl.store.context import Context

_LONG_AGO = 1
"""Every file is sent with this date. Whatever is newer was written there, even without a clock."""
_HANDLER_NAME = "crash-handler.so"
_SHELL_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


class RemoteDevice(ConnectedDevice):
    """This device runs each program as a job of the agent, in a folder of the job's own."""

    def __init__(self, context: Context, bundle: UnpackedBundle, session: AgentSession) -> None:
        self._session = session
        self._bundle_id = digests.of_data(bundle.manifest)[:16]
        self._job_numbers = itertools.count()
        root = f"{session.base}/bundles/{self._bundle_id}"
        super().__init__(context, bundle, session.transport.name, root)

    @contextmanager
    def debug(self, invocation: Invocation) -> Iterator[GdbTarget]:
        """Let gdb talk to the device's own gdbserver through a job's standard streams."""
        if not self._session.has_gdbserver:
            raise MissingError(
                f"{self.name} has no `gdbserver`",
                remedy="install it there and have it on PATH, or debug with --on qemu",
            )
        debugger = gdb_install.multiarch(self.context)
        # The wrapper sets the variables for the program alone. gdbserver passes it to a shell.
        wrapper = ["env", *map(shlex.quote, self._assignments(invocation.environment))]
        server = ["gdbserver", "--wrapper", *wrapper, "--", "-"]
        with self._job(replace(invocation, environment={}), prefix=server) as job:
            connection = shlex.join(map(str, self._session.command("run", job)))
            program = self.bundle.folder / invocation.program
            yield GdbTarget(debugger, program, [f"target remote | {connection}"])

    @contextmanager
    def _start(self, invocation: Invocation) -> Iterator[RunningProgram]:
        handler = crash_handler.library_for(self.context, self.bundle, invocation.program)
        with (
            self._job(invocation, handler=handler) as job,
            process.start(
                self._session.command("run", job),
                stdin=invocation.stdin,
                stdout=invocation.stdout,
                stderr=invocation.stderr,
            ) as started,
        ):
            yield RunningProgram(
                wait=partial(self._wait, job, started),
                backtrace=partial(self._backtrace, job, invocation.program),
            )

    def _forward(self, port: int) -> AbstractContextManager[int]:
        return self._session.transport.forward(port)

    def _sockets(self) -> str:
        return self._session.ask("sockets")

    @contextmanager
    def _job(
        self, invocation: Invocation, *, prefix: Sequence[str] = (), handler: Path | None = None
    ) -> Iterator[str]:
        """Send all that a program needs, yield the job's name, and then fetch what it wrote.

        `prefix` is a command to put before the program, and `handler` the crash handler to preload.
        """
        self._install_bundle()
        job = f"job-{next(self._job_numbers)}"
        job_folder = f"{self._session.folder}/{job}"
        transfer = FileTransfer(invocation.folder, f"{job_folder}/files", self.root)
        for path in invocation.carry:
            transfer.add(path)
        if handler:
            # A relative path has no spaces, which the device's home folder may have.
            library = "../" * len(invocation.folder.parts) + _HANDLER_NAME
            report = f"{job_folder}/crash"
            environment = crash_handler.preloading(invocation.environment, library, report)
            invocation = replace(invocation, environment=environment)
        script = self._script(invocation, transfer, prefix)
        with self._sending("receive", job) as tar:
            _add_content(tar, "command", script.encode(errors="surrogateescape"))
            if handler:
                _add_content(tar, _HANDLER_NAME, handler.read_bytes())
            tar.dereference = True
            for path in sorted([*transfer.folders, *transfer.files]):
                tar.add(path, f"files{path}", recursive=False, filter=_normalize)
        try:
            yield job
        except Exception:
            with suppress(BuildctlError):
                self._session.call("stop", job)
            raise
        self._fetch_outputs(job, transfer)

    def _wait(self, job: str, started: process.Process, timeout: float | None) -> int | None:
        if process.wait(started, timeout) is None:
            return None
        status = int(self._session.ask("status", job))
        # A shell has only this way to say that a signal ended the program.
        if 128 < status <= 128 + signal.SIGSYS:
            return 128 - status
        return status

    def _backtrace(self, job: str, program: str) -> list[str]:
        if self._session.info.api:
            pid, _, log = self._session.ask("crash_log", job).partition("\n")
            frames = backtrace.parse_tombstone(log, pid.strip())
        else:
            report = self._session.ask("crash_report", job)
            frames = backtrace.parse_report(report, f"{self.root}/{program}")
        return backtrace.describe(self.context, self.bundle, frames, self.root, system=None)

    def _install_bundle(self) -> None:
        answer = self._session.ask("has", self._bundle_id)
        if answer.split()[-1:] == ["yes"]:
            return
        with (
            self.context.reporter.task(f"copy {self.bundle.title} to {self.name}"),
            self._sending("install", self._bundle_id) as tar,
        ):
            for path in self.bundle.folder.iterdir():
                tar.add(path, path.name, filter=_normalize)

    def _script(self, invocation: Invocation, transfer: FileTransfer, prefix: Sequence[str]) -> str:
        """Return the shell script that starts the program, and add its inputs to the transfer."""
        folder = f"{transfer.mirror}{invocation.folder}"
        lines = [f"cd {shlex.quote(folder)} || exit"]
        for assignment in self._assignments(invocation.environment):
            lines.append(f"export {shlex.quote(assignment)}")
        program = f"{self.root}/{invocation.program}"
        arguments = [transfer.translate(argument) for argument in invocation.arguments]
        lines.append(shlex.join(["exec", *prefix, program, *arguments]))
        return "\n".join(lines) + "\n"

    def _assignments(self, environment: Mapping[str, str]) -> list[str]:
        for name in environment:
            if not _SHELL_VARIABLE.fullmatch(name):
                raise UsageError(
                    f"the shell of {self.name} cannot set `{name}`",
                    remedy="use letters, digits and _",
                )
        return [f"{name}={value}" for name, value in environment.items()]

    @contextmanager
    def _sending(self, *request: str) -> Iterator[tarfile.TarFile]:
        """Yield a tar archive to fill, and then make a request with that archive as its input."""
        with self.context.store.scratch() as scratch, tempfile.TemporaryFile(dir=scratch) as file:
            with tarfile.open(fileobj=file, mode="w", format=tarfile.GNU_FORMAT) as tar:
                yield tar
            file.seek(0)
            self._session.call(*request, stdin=file)

    def _fetch_outputs(self, job: str, transfer: FileTransfer) -> None:
        with self.context.store.scratch() as scratch:
            archive = scratch / "outputs.tar"
            with archive.open("wb") as file:
                self._session.call("collect", job, stdout=file)
            outputs.bring_back(archive, transfer, self.context.reporter)


def _add_content(tar: tarfile.TarFile, name: str, content: bytes) -> None:
    header = _normalize(tarfile.TarInfo(name))
    header.size = len(content)
    tar.addfile(header, io.BytesIO(content))


def _normalize(header: tarfile.TarInfo) -> tarfile.TarInfo:
    """Give a member no owner, the date of all that is sent, and a mode that lets it be used."""
    header.mode &= 0o777
    header.mode |= stat.S_IRWXU if header.isdir() else stat.S_IRUSR
    header.mtime = _LONG_AGO
    header.uid = header.gid = 0
    header.uname = header.gname = ""
    return header
