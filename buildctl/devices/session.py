"""A connection to another machine, on which agent.sh does what is asked and clears up when the connection ends."""

import re
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from buildctl.core import process
from buildctl.core.errors import BuildctlError, MissingError
from buildctl.devices.fit import Facts
from buildctl.devices.link import Link

_AGENT = Path(__file__).with_name("agent.sh")
# Sent as the shell's input, which spares it the quoting rules of a login shell that may be any.
_START = """session={base}/sessions/$(uname -n)-$$
if rm -rf "$session" && (umask 077 && mkdir -p "$session") && printf %s {agent} >"$session/agent.sh"
then exec sh "$session/agent.sh" hold
else echo; echo unwritable={base}; exit
fi
"""


@dataclass(frozen=True)
class Session:
    link: Link
    folder: str
    facts: Facts
    connection: process.Process

    def command(self, *words: str) -> process.Command:
        return self.link.shell(shlex.join(["sh", f"{self.folder}/agent.sh", *words]))

    def ask(self, *words: str) -> str:
        with tempfile.TemporaryFile() as answer:
            self.transfer(*words, stdout=answer)
            answer.seek(0)
            return answer.read().decode(errors="replace")

    def transfer(
        self, *words: str, stdin: IO[bytes] | None = None, stdout: IO[bytes] | None = None
    ) -> None:
        streams = {
            "stdin": stdin or process.DEVNULL,
            "stdout": stdout or process.DEVNULL,
            "stderr": process.PIPE,
        }
        with process.start(self.command(*words), env=None, cwd=None, **streams) as running:
            said = running.communicate()[1].decode(errors="replace")[-2000:]
        if not running.returncode:
            return
        if process.wait(self.connection, 1) is not None:
            raise MissingError(
                f"lost the connection to {self.link.name}",
                remedy="it was unplugged, restarted or cut off from the network; connect it, and run again",
            )
        raise BuildctlError(
            f"`{words[0]}` failed on {self.link.name}",
            detail=said,
            remedy=f"check the free space and permissions of {self.folder.rsplit('/', 2)[0]} there",
        )


@contextmanager
def opened(link: Link) -> Iterator[Session]:
    with (
        tempfile.TemporaryFile() as errors,
        process.converse(link.first("sh"), stderr=errors) as connection,
    ):
        assert connection.stdin and connection.stdout
        with suppress(BrokenPipeError):
            connection.stdin.write(
                _START.format(base=link.base, agent=shlex.quote(_AGENT.read_text())).encode()
            )
        told: dict[str, str] = {}
        while "ready" not in told and (line := connection.stdout.readline(4096)):
            key, _, value = line.decode(errors="replace").strip().partition("=")
            told[key] = value
        if "ready" not in told:
            process.wait(connection, 2)
            errors.seek(0)
            said = errors.read(2000).decode(errors="replace")
            if base := told.get("unwritable"):
                remedy = "check its free space and permissions there"
                raise MissingError(
                    f"cannot write to {base} on {link.name}", detail=said, remedy=remedy
                )
            raise link.unreachable(said)
        if tool := told.get("lacks"):
            raise MissingError(
                f"{link.name} has no `{tool}`",
                remedy="install it there; busybox and toybox have it",
            )
        yield Session(link, told["session"], _facts(told), connection)


def _facts(told: dict[str, str]) -> Facts:
    glibc = re.search(r"(?:glibc|version) (\d+\.\d+)", told["glibc"])
    api = int(told["api"]) if told["api"].isdecimal() else 0
    return Facts(told["arch"], glibc=glibc[1] if glibc else "", api=api, soc=told["soc"])
