"""This is the one place that starts programs. None outlives buildctl, even if that is killed."""

import os
import shutil
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import msgspec

from buildctl.core.errors import BuildctlError, MissingError

Command = Sequence[str | Path]
Stream = int | IO[bytes] | None
Process = subprocess.Popen[bytes]
PIPE, STDOUT, DEVNULL = subprocess.PIPE, subprocess.STDOUT, subprocess.DEVNULL

# A watcher in the program's process group waits on a pipe that only buildctl holds open, so it
# wakes however buildctl ends. TERM comes first because ninja keeps each compiler in a group of its
# own, and passes TERM on. The watcher is forked twice, or a program that waits for all its
# children would wait for it too.
_LIFELINE = """
fd=$1; shift
( (trap '' TERM; read -u "$fd"; kill -TERM 0; sleep 2; kill -KILL 0) & ) </dev/null &>/dev/null
exec "$@" {fd}<&-
"""


class Finished(msgspec.Struct, frozen=True):
    """This is the outcome of a program that has ended."""

    status: int
    """This is the exit status, or minus the number of the signal that ended the program."""
    stdout: str
    stderr: str


class TimedOut(BuildctlError):
    """A program did not end in the time that it was given."""


@contextmanager
def start(
    command: Command,
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    umask: int = -1,
    stdin: Stream = DEVNULL,
    stdout: Stream = None,
    stderr: Stream = None,
) -> Iterator[Process]:
    """Start a program, and end it and its children when the block ends."""
    watched, held = os.pipe()
    try:
        with_watcher = [find("bash"), "--norc", "-pc", _LIFELINE, "buildctl", str(watched)]
        process = subprocess.Popen(
            [*with_watcher, find(command[0], env), *command[1:]],
            env=env,
            cwd=cwd,
            umask=umask,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            pass_fds=[watched],
            start_new_session=True,
        )
        with process:
            try:
                yield process
            finally:
                _stop(process)
    finally:
        os.close(watched)
        os.close(held)


def run(
    command: Command,
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    feed: bytes | None = None,
    timeout: float | None = None,
    check: bool = True,
) -> Finished:
    """Run a program to its end, and collect what it prints.

    With `check`, a status other than 0 is an error.
    """
    name = Path(command[0]).name
    stdin = DEVNULL if feed is None else PIPE
    with start(command, env=env, cwd=cwd, stdin=stdin, stdout=PIPE, stderr=PIPE) as process:
        try:
            raw_stdout, raw_stderr = process.communicate(feed, timeout)
        except subprocess.TimeoutExpired:
            raise TimedOut(f"{name} did not finish within {timeout:g} s") from None
    stdout = raw_stdout.decode(errors="replace")
    stderr = raw_stderr.decode(errors="replace")
    if check and process.returncode:
        raise BuildctlError(
            f"{name} failed with status {process.returncode}", detail=(stderr or stdout)[-4000:]
        )
    return Finished(process.returncode, stdout, stderr)


def wait(process: Process, timeout: float | None) -> int | None:
    """Return the program's status, or None if it still runs after so many seconds."""
    with suppress(subprocess.TimeoutExpired):
        return process.wait(timeout)
    return None


@contextmanager
def converse(command: Command, *, stderr: Stream) -> Iterator[Process]:
    """Start a program that ends when its input does.

    It keeps the terminal, where it may ask for a password.
    """
    arguments = [find(command[0]), *command[1:]]
    with subprocess.Popen(arguments, bufsize=0, stdin=PIPE, stdout=PIPE, stderr=stderr) as process:
        try:
            yield process
        finally:
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=10)
            process.kill()


def interact(
    command: Command, *, env: Mapping[str, str] | None = None, cwd: Path | None = None
) -> int:
    """Hand the terminal to a program, and return its exit status."""
    return subprocess.call([find(command[0], env), *command[1:]], env=env, cwd=cwd)


def find(program: str | Path, env: Mapping[str, str] | None = None) -> str:
    """Return the path of a program, which is looked up on the environment's PATH."""
    if os.sep in str(program):
        return str(program)
    found = shutil.which(program, path=(env or os.environ).get("PATH"))
    if found:
        return found
    raise MissingError(
        f"`{program}` is not installed", remedy=f"install {program}, and have it on PATH"
    )


def _stop(process: Process) -> None:
    with suppress(ProcessLookupError):
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGTERM)
            wait(process, 2)
        os.killpg(process.pid, signal.SIGKILL)
