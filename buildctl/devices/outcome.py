"""How a program ended, in words that say what to do next."""

import signal

from buildctl.core.documents import Record
from buildctl.core.errors import BuildctlError

_CRASH = "run it on another device to learn whether the program or the device is at fault"
_SIGNALS: dict[int, tuple[str, str]] = {
    signal.SIGILL: (
        "hit an illegal instruction",
        "it uses an instruction that this CPU lacks, or reached a trap that the compiler put in\n"
        "lower its -march or -mcpu, or use a newer CPU: `--on qemu:max` has every extension",
    ),
    signal.SIGSEGV: ("crashed on a bad memory access", _CRASH),
    signal.SIGBUS: (
        "crashed on a misaligned access, or on a mapped file that is too short",
        _CRASH,
    ),
    signal.SIGFPE: ("crashed on an arithmetic fault, such as a division by zero", _CRASH),
    signal.SIGTRAP: ("crashed on a trap", _CRASH),
    signal.SIGABRT: ("aborted", "one of its own checks failed; its last output should say which"),
    signal.SIGKILL: ("was killed", "if nobody killed it, the device ran out of memory"),
}


class Outcome(Record, frozen=True, kw_only=True):
    program: str
    device: str
    status: int
    """As a shell gives it: 128 plus the number of the signal that ended the program, if one did."""
    seconds: float
    signal: int = 0
    timed_out: bool = False
    stdout: str = ""
    stderr: str = ""

    @property
    def accident(self) -> BuildctlError | None:
        """What ended the program, unless it chose to exit."""
        if self.timed_out:
            return self._error(
                f"timed out after {self.seconds:.1f} s", "allow it more time, if it is only slow"
            )
        if not self.signal:
            return None
        what, remedy = _SIGNALS.get(self.signal, ("was ended", ""))
        names = {known.value: known.name for known in signal.Signals}
        return self._error(f"{what} ({names.get(self.signal, f'signal {self.signal}')})", remedy)

    @property
    def failure(self) -> BuildctlError:
        return self.accident or self._error(f"exited with status {self.status}", "")

    def check(self) -> None:
        if self.status:
            raise self.failure

    def _error(self, what: str, remedy: str) -> BuildctlError:
        last = (self.stderr or self.stdout)[-4000:].splitlines()[-20:]
        return BuildctlError(
            f"{self.program} {what} on {self.device}", detail="\n".join(last), remedy=remedy
        )
