"""All builds of a call draw on one pool of jobs, through GNU make's jobserver protocol."""

import math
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
# Of each pair, the first is for version 2 of cgroups and the second for version 1.
_CPU_QUOTA_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])
_MEMORY_LIMIT_FILES = ["memory.max", "memory/memory.limit_in_bytes"]


def default_count(cgroups: Path = _CGROUPS) -> int:
    """Return as many jobs as the CPUs and the memory allow, within a container's limits."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = [len(os.sched_getaffinity(0)), round(memory / MEMORY_PER_JOB)]
    for folder in _own_cgroups(cgroups):
        for names in _CPU_QUOTA_FILES:
            numbers = _numbers_in(folder, names)
            if len(numbers) == 2:
                quota, period = numbers
                limits.append(math.ceil(quota / period))
        for memory_limit in _numbers_in(folder, _MEMORY_LIMIT_FILES):
            limits.append(memory_limit // MEMORY_PER_JOB)
    return max(1, min(limits))


def _own_cgroups(top: Path) -> set[Path]:
    """Return the folders of this process's control groups, and of all those above them."""
    folders = set()
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        group = Path(line.split(":", 2)[2])
        for path in (group, *group.parents):
            folders.add(top / str(path).lstrip("/"))
    return folders


def _numbers_in(folder: Path, names: list[str]) -> list[int]:
    words = []
    for name in names:
        if (folder / name).is_file():
            words += (folder / name).read_text().split()
    return [int(word) for word in words if word.isdigit()]


class JobPool:
    """This is a named pipe with one byte in it for each job that may start."""

    def __init__(self, count: int, folder: Path | None = None) -> None:
        """Make a pool or, given the folder of another process's, join that one."""
        self.count = count
        self.folder = folder or Path(tempfile.mkdtemp(prefix="buildctl-"))
        self._pipe = self.folder / "pool"
        self._is_own = folder is None
        if self._is_own:
            os.mkfifo(self._pipe, 0o600)
        self._tokens = os.open(self._pipe, os.O_RDWR | os.O_NONBLOCK)
        if self._is_own:
            os.write(self._tokens, b"+" * count)
        self._cancelled = threading.Event()
        self._running: set[Process] = set()

    def make_flags(self, seen_folder: Path) -> str:
        """Return the MAKEFLAGS for a build that sees the pool's folder at this path."""
        return f" -j{self.count} --jobserver-auth=fifo:{seen_folder / self._pipe.name}"

    @contextmanager
    def slot(self) -> Iterator[None]:
        """Hold one job. Ninja and make each take one without asking, so their caller must."""
        while not self._take():
            select.select([self._tokens], [], [], 0.1)
        try:
            yield
        finally:
            os.write(self._tokens, b"+")

    @contextmanager
    def watching(self, process: Process) -> Iterator[None]:
        """Let `cancel` end a process while the block runs."""
        self._running.add(process)
        try:
            self.check()
            yield
            self.check()
        finally:
            self._running.discard(process)

    def check(self) -> None:
        """Raise CancelledError if the pool has been cancelled."""
        if self._cancelled.is_set():
            raise CancelledError

    def cancel(self) -> None:
        """End what runs, and let nothing more start."""
        self._cancelled.set()
        for process in list(self._running):
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)

    def close(self) -> None:
        """Remove the pipe, unless it is another process's."""
        if self._is_own:
            self._pipe.unlink()
            self.folder.rmdir()

    def __del__(self) -> None:
        # This is not in `close`, because after Ctrl-C a thread may still hand its token back.
        with suppress(AttributeError):
            os.close(self._tokens)

    def _take(self) -> bool:
        self.check()
        try:
            return bool(os.read(self._tokens, 1))
        except BlockingIOError:
            return False
