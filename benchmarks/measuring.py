"""This module runs commands against the clock, and makes rows of the results."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cmake
import ninja

from tests import support

ROUNDS = 5
"""What takes a second or so is run this often, and the median counts."""


@dataclass(frozen=True, order=True)
class Cost:
    """This is the time and the peak memory of some commands."""

    seconds: float
    memory: int

    def __add__(self, other):
        return Cost(self.seconds + other.seconds, max(self.memory, other.memory))

    def __str__(self):
        return f"{self.seconds:.{2 if self.seconds < 10 else 1}f} s, {self.memory / 1e6:.0f} MB"


@dataclass(frozen=True)
class Versus:
    """This row compares buildctl with a peer."""

    HEAD = ("Case", "Peer", "Peer's time, peak memory", "buildctl's", "Times faster")
    case: str
    peer: str
    theirs: Cost
    ours: Cost

    @property
    def cells(self):
        ratio = self.theirs.seconds / self.ours.seconds
        more = f" (+{self.ours.seconds - self.theirs.seconds:.2f} s)" if ratio < 1 else ""
        return self.case, self.peer, str(self.theirs), str(self.ours), f"{ratio:.2f}×{more}"


@dataclass(frozen=True)
class Cold:
    """This row compares a build from nothing with CMake and Ninja's, with each compiler."""

    HEAD = (
        "Project",
        "Compiler",
        "CMake + Ninja + gcc",
        "With the same compiler",
        "buildctl",
        "Times faster than gcc",
        "Than the same compiler",
    )
    project: str
    compiler: str
    with_gcc: Cost
    with_same: Cost
    ours: Cost

    @property
    def over_gcc(self):
        return self.with_gcc.seconds / self.ours.seconds

    @property
    def over_same(self):
        return self.with_same.seconds / self.ours.seconds

    @property
    def cells(self):
        costs = map(str, (self.with_gcc, self.with_same, self.ours))
        return (
            self.project,
            self.compiler,
            *costs,
            f"{self.over_gcc:.2f}×",
            f"{self.over_same:.2f}×",
        )


@dataclass(frozen=True)
class Mean:
    """This row sums up several cold builds."""

    HEAD = Cold.HEAD
    title: str
    over_gcc: float
    over_same: float

    @property
    def cells(self):
        return self.title, "", "", "", "", f"{self.over_gcc:.2f}×", f"{self.over_same:.2f}×"


@dataclass(frozen=True)
class Rebuild:
    """This row compares a clean build after a change with the peer's incremental one."""

    HEAD = ("Project", "Change", "Peer", "buildctl")
    project: str
    change: str
    theirs: Cost
    ours: Cost

    @property
    def cells(self):
        times = [f"{cost.seconds:.1f} s" for cost in (self.theirs, self.ours)]
        return self.project, self.change, *times


@dataclass(frozen=True)
class CodeSpeed:
    """This row compares the time that the code of each compiler takes to run."""

    HEAD = ("Program", "From gcc", "From clang", "Times faster")
    program: str
    from_gcc: Cost
    from_clang: Cost

    @property
    def cells(self):
        times = [f"{cost.seconds:.2f} s" for cost in (self.from_gcc, self.from_clang)]
        return self.program, *times, f"{self.from_gcc.seconds / self.from_clang.seconds:.2f}×"


@dataclass(frozen=True)
class Growth:
    """This row compares a small input with a large one."""

    HEAD = ("Command", "Input", "Small", "Large", "Time grows")
    case: str
    sizes: str
    small: Cost
    large: Cost

    @property
    def cells(self):
        return (
            self.case,
            self.sizes,
            str(self.small),
            str(self.large),
            f"{self.large.seconds / self.small.seconds:.1f}×",
        )


class Bench:
    """This is a scratch folder, with a store that is empty but for toolchains and downloads."""

    def __init__(self, folder, jobs):
        self.folder, self.jobs = folder, jobs
        self.store = support.new_store(folder / "store")
        path = os.pathsep.join(
            [
                cmake.CMAKE_BIN_DIR,
                ninja.BIN_DIR,
                str(Path(sys.executable).parent),
                os.environ["PATH"],
            ]
        )
        self.environment = os.environ | {"PATH": path, "CMAKE_POLICY_VERSION_MINIMUM": "3.5"}
        # buildctl and conan would compile their Python on every call, as no installed copy does.
        self.environment.pop("PYTHONDONTWRITEBYTECODE", None)

    def buildctl(self, *words, store=None):
        return [
            "env",
            f"BUILDCTL_HOME={store or self.store}",
            sys.executable,
            "-m",
            "buildctl",
            *words,
        ]

    def build(self, *words, store=None):
        return self.buildctl("build", *words, "--arch=aarch64", f"--jobs={self.jobs}", store=store)

    def run(self, *commands):
        """Run commands one after another, and give their cost."""
        costs = [self._run(list(map(str, command))) for command in commands]
        return Cost(sum(cost.seconds for cost in costs), max(cost.memory for cost in costs))

    def often(self, *commands, before=lambda: None, rounds=ROUNDS):
        costs = []
        for _ in range(rounds):
            before()
            costs.append(self.run(*commands))
        return sorted(costs)[rounds // 2]

    def _run(self, command):
        done, samples = threading.Event(), [0]

        def sample():
            while not done.wait(min(0.25, 0.02 * len(samples))):
                samples.append(_resident(child.pid))

        with tempfile.TemporaryFile() as output:
            started = time.perf_counter()
            child = subprocess.Popen(
                command,
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
            threading.Thread(target=sample, daemon=True).start()
            _, child.returncode, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - started
            done.set()
            if child.returncode:
                output.seek(0)
                raise RuntimeError(
                    f"{' '.join(command)} failed:\n{output.read().decode(errors='replace')[-3000:]}"
                )
        # A child starts with its parent's peak, so the kernel's figure counts only above that.
        own = usage.ru_maxrss * 1024 if usage.ru_maxrss * 1024 > _own_peak() else 0
        return Cost(seconds, max(own, *samples))


def idle_seconds():
    """Give the idle time of all CPUs together, since the machine started."""
    return float(Path("/proc/uptime").read_text().split()[1])


def _own_peak():
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024


def _resident(pid):
    """Give the memory of a process and of all that it has started."""
    with suppress(OSError):
        own = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        lists = Path(f"/proc/{pid}/task").glob("*/children")
        return own + sum(_resident(child) for each in lists for child in each.read_text().split())
    return 0
