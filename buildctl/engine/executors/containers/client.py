"""This module starts a container, sends it a request, and follows it until it has replied."""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from buildctl.builders.jobs import JobPool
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


def ask(
    command: Sequence[str],
    request: protocol.ContainerRequest,
    reporter: Reporter,
    pool: JobPool,
    install: Install | None = None,
) -> protocol.Reply:
    """Run the command that starts a container, and return the agent's reply.

    The request travels through standard input, so its private values are in no file and no list
    of processes. That stays open as the sign that the caller is still there.
    """
    with (
        tempfile.TemporaryFile() as errors,
        process.start(command, stdin=process.PIPE, stdout=process.PIPE, stderr=errors) as running,
        pool.watching(running),
        ExitStack() as open_tasks,
    ):
        assert running.stdin
        try:
            _send(running, protocol.encode_request(request))
            reply = _follow(running, reporter, open_tasks, install)
        finally:
            with suppress(BrokenPipeError):
                running.stdin.close()
        status = running.wait()
        if reply is None:
            pool.check()
            errors.seek(0)
            raise _sudden_end(status, errors.read().decode(errors="replace"))
        return reply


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


def _sudden_end(status: int, said: str) -> BuildctlError:
    remedy = ""
    if status == _KILLED:
        remedy = "it was killed, most likely for lack of memory: try fewer --jobs"
    return BuildctlError(
        f"the container ended with status {status}", detail=said.strip()[-2000:], remedy=remedy
    )


def _send(running: process.Process, content: bytes) -> None:
    assert running.stdin
    # A container that has ended is reported by its status.
    with suppress(BrokenPipeError):
        running.stdin.write(content)
        running.stdin.flush()
