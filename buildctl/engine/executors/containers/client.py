"""This module starts a container, sends it a request, and follows it until it has replied."""

import tempfile
from collections.abc import Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress

from buildctl.builders.on_demand import Install
from buildctl.core import process
from buildctl.core.errors import BuildctlError
from buildctl.core.events import Reporter, Task
from buildctl.engine.executors.containers import protocol
from buildctl.isolation import container_image

_RUN_AGENT = f"from {__package__}.agent import main; main()"
# The container's first process has to collect the orphans, which bash does and Python does not.
_UNDER_BASH = ("bash", "-c", '"$@"; exit', "buildctl")
AGENT = (*_UNDER_BASH, container_image.PYTHON, "-I", "-c", _RUN_AGENT)
"""This command starts the agent in buildctl's image."""

_KILLED = 137
_SECONDS_TO_END = 30


class AgentClient:
    """This talks to the agents in any number of containers, from any thread."""

    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self._running: set[process.Process] = set()
        self._is_cancelled = False

    def ask(
        self,
        command: Sequence[str],
        request: protocol.ContainerRequest,
        install: Install | None = None,
    ) -> protocol.Reply:
        """Run the command that starts a container, and return the agent's reply.

        The request travels through standard input, so its private values are in no file and no
        list of processes.
        """
        self._check()
        pipe = process.PIPE
        with (
            tempfile.TemporaryFile() as errors,
            process.start(command, stdin=pipe, stdout=pipe, stderr=errors) as running,
            ExitStack() as open_tasks,
        ):
            self._running.add(running)
            try:
                self._check()
                _send(running, protocol.encode_request(request))
                reply = _follow(running, self._reporter, open_tasks, install)
            finally:
                self._running.discard(running)
                _hang_up(running)
                # The container must be gone before the folders that it has mounted are removed.
                status = process.wait(running, _SECONDS_TO_END)
            if reply is None:
                self._check()
                errors.seek(0)
                raise _sudden_end(status, errors.read().decode(errors="replace"))
            return reply

    def cancel(self) -> None:
        """End the containers that run, and let no more start."""
        self._is_cancelled = True
        for running in list(self._running):
            _hang_up(running)

    def _check(self) -> None:
        if self._is_cancelled:
            raise CancelledError


def _follow(
    running: process.Process, reporter: Reporter, open_tasks: ExitStack, install: Install | None
) -> protocol.Reply | None:
    """Act on each of a container's messages. Return None if it ends without a reply."""
    assert running.stdout
    tasks: dict[int, Task] = {}
    scopes: dict[int, ExitStack] = {}
    for line in running.stdout:
        message = protocol.decode_message(line)
        match message:
            case protocol.TaskStarted(number, title):
                scopes[number] = open_tasks.enter_context(ExitStack())
                tasks[number] = scopes[number].enter_context(reporter.task(title))
            case protocol.TaskProgress(number, done, total):
                tasks[number].update(done, total)
            case protocol.TaskFinished(number):
                scopes[number].close()
            case protocol.LogMessage(level, text):
                getattr(reporter, level)(text)
            case protocol.InstallWanted(role) if install:
                install(role)
                _send(running, protocol.INSTALLED)
            case protocol.RequestFailed():
                raise message.as_error()
            case protocol.JobFinished() | protocol.SdkSearched():
                return message
    return None


def _sudden_end(status: int | None, said: str) -> BuildctlError:
    remedy = ""
    if status == _KILLED:
        remedy = "it was killed, most likely for lack of memory: try fewer --jobs"
    return BuildctlError(
        f"the container ended with status {status}", detail=said.strip()[-2000:], remedy=remedy
    )


def _send(running: process.Process, content: bytes) -> None:
    assert running.stdin
    # A container that has ended, or was cancelled, is reported by its status.
    with suppress(BrokenPipeError, ValueError):
        running.stdin.write(content)
        running.stdin.flush()


def _hang_up(running: process.Process) -> None:
    """Close the agent's input, which ends it. A container's first process ignores signals."""
    assert running.stdin
    with suppress(BrokenPipeError):
        running.stdin.close()
