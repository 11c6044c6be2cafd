"""A device with files of its own: the bundle and each program's inputs are sent, and its outputs fetched."""

import io
import itertools
import re
import shlex
import signal
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from buildctl.core import archives, digests, process
from buildctl.core.errors import BuildctlError, UsageError
from buildctl.devices.bundles import Bundle
from buildctl.devices.device import Call, Device, Wait
from buildctl.devices.luggage import Luggage
from buildctl.devices.session import Session
from buildctl.store.context import Context

_LONG_AGO = 1
"""The date of every file that is sent. Whatever is newer was written there, even on a board with no clock."""


class Remote(Device):
    def __init__(self, context: Context, bundle: Bundle, session: Session) -> None:
        copy = digests.of_data(bundle.manifest)[:16]
        super().__init__(
            context, bundle, session.link.name, f"{session.folder.rsplit('/', 2)[0]}/bundles/{copy}"
        )
        self.session = session
        self._copy = copy
        self._jobs = itertools.count()

    @contextmanager
    def _start(self, call: Call) -> Iterator[Wait]:
        self._install()
        job = f"job-{next(self._jobs)}"
        luggage = self._send(job, call)
        command = self.session.command("run", job)
        with process.start(
            command, stdin=call.stdin, stdout=call.stdout, stderr=call.stderr
        ) as running:

            def wait(timeout: float | None) -> int | None:
                if process.wait(running, timeout) is None:
                    return None
                status = int(self.session.ask("status", job))
                # A shell has only this way to say that a signal ended the program.
                return 128 - status if 128 < status <= 128 + signal.SIGSYS else status

            try:
                yield wait
            except Exception:
                with suppress(BuildctlError):
                    self.session.ask("stop", job)
                raise
            self._fetch(job, luggage)

    def _forward(self, port: int) -> AbstractContextManager[int]:
        return self.session.link.forward(port)

    def _sockets(self) -> str:
        return self.session.ask("sockets")

    def _install(self) -> None:
        if self.session.ask("has", self._copy).split()[-1:] != ["yes"]:
            task = self.context.reporter.task(f"copy {self.bundle.title} to {self.name}")
            with task, self._sending("install", self._copy) as tar:
                for path in self.bundle.folder.iterdir():
                    tar.add(path, path.name, filter=_plain)

    def _send(self, job: str, call: Call) -> Luggage:
        luggage = Luggage(call.folder, f"{self.session.folder}/{job}/files", self.root)
        for path in call.carry:
            luggage.add(path)
        script = self._script(call, luggage).encode(errors="surrogateescape")
        with self._sending("receive", job) as tar:
            header = _plain(tarfile.TarInfo("command"))
            header.size = len(script)
            tar.addfile(header, io.BytesIO(script))
            tar.dereference = True
            for path in sorted(luggage.folders | luggage.files):
                tar.add(path, f"files{path}", recursive=False, filter=_plain)
        return luggage

    def _script(self, call: Call, luggage: Luggage) -> str:
        lines = [shlex.join(["cd", f"{luggage.mirror}{call.folder}"]) + " || exit"]
        for name, value in call.environment.items():
            if not re.fullmatch(r"(?a)[A-Za-z_]\w*", name):
                raise UsageError(
                    f"the shell of {self.name} cannot set `{name}`",
                    remedy="use letters, digits and _",
                )
            lines.append(f"export {name}={shlex.quote(value)}")
        lines.append(
            shlex.join(
                ["exec", f"{self.root}/{call.program}", *map(luggage.translate, call.arguments)]
            )
        )
        return "\n".join(lines) + "\n"

    @contextmanager
    def _sending(self, *words: str) -> Iterator[tarfile.TarFile]:
        with self.context.store.scratch() as scratch, tempfile.TemporaryFile(dir=scratch) as parcel:
            with tarfile.open(fileobj=parcel, mode="w", format=tarfile.GNU_FORMAT) as tar:
                yield tar
            parcel.seek(0)
            self.session.transfer(*words, stdin=parcel)

    def _fetch(self, job: str, luggage: Luggage) -> None:
        with self.context.store.scratch() as scratch:
            with (scratch / "outputs.tar").open("wb") as parcel:
                self.session.transfer("collect", job, stdout=parcel)
            archives.unpack(Path(parcel.name), scratch / "outputs")
            for stray in luggage.bring_back(scratch / "outputs"):
                self.context.reporter.warn(
                    f"{stray} was not brought back: no argument names it or its folder"
                )


def _plain(header: tarfile.TarInfo) -> tarfile.TarInfo:
    header.mode = 0o755 if header.isdir() or header.mode & 0o100 else 0o644
    header.mtime, header.uid, header.gid, header.uname, header.gname = _LONG_AGO, 0, 0, "", ""
    return header
