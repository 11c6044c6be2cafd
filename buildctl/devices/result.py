"""This module says how a program ended, in words that tell the user what to do next."""

import signal

from buildctl.core.documents import Record
from buildctl.core.errors import BuildctlError

CRASH_SIGNALS = frozenset(
    [signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGTRAP, signal.SIGABRT]
)
_CRASH = "`buildctl run --gdb` opens a debugger on it"
_SIGNAL_NAMES = {known.value: known.name for known in signal.Signals}
_CAUSES_AND_REMEDIES: dict[int, tuple[str, str]] = {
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


class RunResult(Record, frozen=True, kw_only=True):
    """This records how one run of a program ended, and what the program printed."""

    program: str
    device: str
    status: int
    """As a shell gives it: 128 plus the number of the signal that ended the program, if one did."""
    seconds: float
    signal: int = 0
    timed_out: bool = False
    stdout: str = ""
    stderr: str = ""
    backtrace: list[str] = []
    """After a crash, this has a line for each call, if the device could tell them."""

    @property
    def abnormal_end(self) -> BuildctlError | None:
        """Return the error for a time-out or a signal, or None if the program chose to exit."""
        if self.timed_out:
            what = f"timed out after {self.seconds:.1f} s"
            return self._error(what, "allow it more time, if it is only slow")
        if not self.signal:
            return None
        cause, remedy = _CAUSES_AND_REMEDIES.get(self.signal, ("was ended", ""))
        name = _SIGNAL_NAMES.get(self.signal, f"signal {self.signal}")
        return self._error(f"{cause} ({name})", remedy)

    @property
    def failure(self) -> BuildctlError:
        """Return the error for a run that should not have ended as it did."""
        return self.abnormal_end or self._error(f"exited with status {self.status}", "")

    def check(self) -> None:
        """Raise an error unless the program exited with status 0."""
        if self.status:
            raise self.failure

    def _error(self, what: str, remedy: str) -> BuildctlError:
        output = self.stderr or self.stdout
        lines = output[-4000:].splitlines()[-20:] + self.backtrace
        return BuildctlError(
            f"{self.program} {what} on {self.device}", detail="\n".join(lines), remedy=remedy
        )
