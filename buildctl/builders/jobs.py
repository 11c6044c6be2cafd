"""One pool of jobs for every build in a call, shared with ninja and make through GNU make's jobserver protocol."""

import os
import select
import signal
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from pathlib import Path

from buildctl.core.process import Process

MEMORY_PER_JOB = 1 << 30
_CGROUPS = Path("/sys/fs/cgroup")


def default_count(cgroups: Path = _CGROUPS) -> int:
    """As many jobs as the CPUs and the memory allow, within a container's limits."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = [len(os.sched_getaffinity(0)), round(memory / MEMORY_PER_JOB)]
    own = [
        Path(line.split(":", 2)[2]) for line in Path("/proc/self/cgroup").read_text().splitlines()
    ]
    for folder in {
        cgroups / str(each).lstrip("/") for path in own for each in (path, *path.parents)
    }:
        for quota in (
            _numbers(folder, "cpu.max"),
            _numbers(folder, "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"),
        ):
            limits += [-(-quota[0] // quota[1])] if len(quota) == 2 else []
        limits += [
            most // MEMORY_PER_JOB
            for most in _numbers(folder, "memory.max", "memory/memory.limit_in_bytes")
        ]
    return max(1, min(limits))


def _numbers(folder: Path, *names: str) -> list[int]:
    words = (
        word
        for name in names
        if (folder / name).is_file()
        for word in (folder / name).read_text().split()
    )
    return [int(word) for word in words if word.isdigit()]


class JobPool:
    def __init__(self, count: int) -> None:
        self.count = count
        self.folder = Path(tempfile.mkdtemp(prefix="buildctl-"))
        self.fifo = self.folder / "pool"
        os.mkfifo(self.fifo, 0o600)
        self._tokens = os.open(self.fifo, os.O_RDWR | os.O_NONBLOCK)
        os.write(self._tokens, b"+" * count)
        self._cancelled = threading.Event()
        self._running: set[Process] = set()

    def make_flags(self, seen_folder: Path) -> str:
        """Return the MAKEFLAGS for a build that sees the pool's folder at this path."""
        return f" -j{self.count} --jobserver-auth=fifo:{seen_folder / self.fifo.name}"

    @contextmanager
    def slot(self) -> Iterator[None]:
        """Hold one job. Ninja and make each take one without asking, so whoever starts them must."""
        while not self._take():
            select.select([self._tokens], [], [], 0.1)
        try:
            yield
        finally:
            os.write(self._tokens, b"+")

    @contextmanager
    def watching(self, process: Process) -> Iterator[None]:
        self._running.add(process)
        try:
            self.check()
            yield
            self.check()
        finally:
            self._running.discard(process)

    def check(self) -> None:
        if self._cancelled.is_set():
            raise CancelledError

    def cancel(self) -> None:
        """End what runs, and let nothing more start."""
        self._cancelled.set()
        for process in list(self._running):
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)

    def close(self) -> None:
        self.fifo.unlink()
        self.fifo.parent.rmdir()

    def __del__(self) -> None:
        # Not in `close`: after Ctrl-C a thread may still hand its token back.
        os.close(self._tokens)

    def _take(self) -> bool:
        self.check()
        try:
            return bool(os.read(self._tokens, 1))
        except BlockingIOError:
            return False
