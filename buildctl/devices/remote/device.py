"""A remote device has files of its own, so inputs are sent to it and outputs are fetched."""

import io
import itertools
import re
import shlex
import signal
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path

from buildctl.core import archives, digests, process
from buildctl.core.errors import BuildctlError, UsageError
from buildctl.devices.bundles import UnpackedBundle
from buildctl.devices.device import ConnectedDevice, Invocation, RunningProgram
from buildctl.devices.remote.session import AgentSession
from buildctl.devices.remote.transfer import FileTransfer
from buildctl.store.context import Context

_LONG_AGO = 1
"""Every file is sent with this date. Whatever is newer was written there, even without a clock."""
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
    def _start(self, invocation: Invocation) -> Iterator[RunningProgram]:
        with (
            self._job(invocation) as job,
            process.start(
                self._session.command("run", job),
                stdin=invocation.stdin,
                stdout=invocation.stdout,
                stderr=invocation.stderr,
            ) as started,
        ):
            yield RunningProgram(partial(self._wait, job, started))

    def _forward(self, port: int) -> AbstractContextManager[int]:
        return self._session.transport.forward(port)

    def _sockets(self) -> str:
        return self._session.ask("sockets")

    @contextmanager
    def _job(self, invocation: Invocation) -> Iterator[str]:
        """Send all that a program needs, yield the job's name, and then fetch what it wrote."""
        self._install_bundle()
        job = f"job-{next(self._job_numbers)}"
        mirror = f"{self._session.folder}/{job}/files"
        transfer = FileTransfer(invocation.folder, mirror, self.root)
        for path in invocation.carry:
            transfer.add(path)
        script = self._script(invocation, transfer)
        with self._sending("receive", job) as tar:
            _add_content(tar, "command", script.encode(errors="surrogateescape"))
            tar.dereference = True
            for path in sorted(transfer.folders | transfer.files):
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

    def _script(self, invocation: Invocation, transfer: FileTransfer) -> str:
        """Return the shell script that starts the program, and add its inputs to the transfer."""
        folder = f"{transfer.mirror}{invocation.folder}"
        lines = [f"cd {shlex.quote(folder)} || exit"]
        for name, value in invocation.environment.items():
            if not _SHELL_VARIABLE.fullmatch(name):
                raise UsageError(
                    f"the shell of {self.name} cannot set `{name}`",
                    remedy="use letters, digits and _",
                )
            lines.append(f"export {name}={shlex.quote(value)}")
        arguments = [transfer.translate(argument) for argument in invocation.arguments]
        lines.append(shlex.join(["exec", f"{self.root}/{invocation.program}", *arguments]))
        return "\n".join(lines) + "\n"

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
            archives.unpack(Path(archive), scratch / "outputs")
            for stray in transfer.bring_back(scratch / "outputs"):
                self.context.reporter.warn(
                    f"{stray} was not brought back: no argument names it or its folder"
                )


def _add_content(tar: tarfile.TarFile, name: str, content: bytes) -> None:
    header = _normalize(tarfile.TarInfo(name))
    header.size = len(content)
    tar.addfile(header, io.BytesIO(content))


def _normalize(header: tarfile.TarInfo) -> tarfile.TarInfo:
    """Give a member a plain mode, no owner, and the date of all that is sent."""
    header.mode = 0o755 if header.isdir() or header.mode & 0o100 else 0o644
    header.mtime = _LONG_AGO
    header.uid = header.gid = 0
    header.uname = header.gname = ""
    return header
