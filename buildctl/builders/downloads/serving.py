"""This module serves a command's downloads for as long as the command runs."""

import os
import select
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from buildctl.builders.downloads import listener
from buildctl.builders.downloads.pins import PinnedDownloads
from buildctl.core import files
from buildctl.core.process import Process
from buildctl.isolation.world import World


class DownloadServer:
    """This answers the downloads of one build's commands."""

    def __init__(self, pins: PinnedDownloads, world: World, *, ends_command: bool = True) -> None:
        self.pins = pins
        self._password = os.urandom(16).hex()
        self._world = world
        self._ends_command = ends_command
        self._trust_file = world.root / "proxy-certificates.pem"
        self.failures: list[BaseException] = []

    @property
    def environment(self) -> dict[str, str]:
        """Return the variables for a command that starts with `listener.hand_over`."""
        return {listener.PASSWORD: self._password, "SSL_CERT_FILE": str(self._trust_file)}

    @contextmanager
    def open_trust_file(self) -> Iterator[int]:
        """Yield the new, empty file of the certificates that the next command trusts.

        It stays open because the build could put a link to one of the user's files in its place.
        """
        path = self._world.real(self._trust_file)
        files.remove(path)
        with path.open("xb") as file:
            yield file.fileno()

    @contextmanager
    def serve(self, command: Process, channel: socket.socket, trust_file: int) -> Iterator[None]:
        """Answer on the socket that comes through the channel. A failure ends the command."""
        accepting = threading.Thread(
            target=self._accept, args=(command, channel, trust_file), daemon=True
        )
        accepting.start()
        try:
            yield
        finally:
            channel.shutdown(socket.SHUT_RDWR)
            accepting.join()
        self.check()

    def check(self) -> None:
        """Raise the reason why a download of the build was not answered, if there is one."""
        if self.failures:
            raise self.failures[0]

    def _accept(self, command: Process, channel: socket.socket, trust_file: int) -> None:
        _, descriptors, _, _ = socket.recv_fds(channel, 1, 1, socket.MSG_CMSG_CLOEXEC)
        if not descriptors:
            return
        answering = []
        with socket.socket(fileno=descriptors[0]) as port:
            while channel not in select.select([port, channel], [], [])[0]:
                connection, _ = port.accept()
                thread = threading.Thread(
                    target=self._answer, args=(command, connection, trust_file), daemon=True
                )
                thread.start()
                answering.append(thread)
        # A client may give up and end its command before its failure has been noted.
        for thread in answering:
            thread.join()

    def _answer(self, command: Process, connection: socket.socket, trust_file: int) -> None:
        # Most builds download nothing, and should not wait for these imports.
        from buildctl.builders.downloads import proxy

        with connection:
            try:
                proxy.answer(self.pins, connection, self._password, trust_file)
            except Exception as failure:
                self.failures.append(failure)
                if self._ends_command:
                    with suppress(ProcessLookupError):
                        os.killpg(command.pid, signal.SIGTERM)
