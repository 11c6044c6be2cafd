"""This module finds what a build would take with any number of cores, from Ninja's own log."""

import re
import subprocess
from dataclasses import dataclass
from graphlib import TopologicalSorter
from pathlib import Path

import ninja

_NODE = re.compile(r'(?m)^"(\w+)" \[label="([^"]*)"\]$')
_ARROW = re.compile(r'(?m)^"(\w+)" -> "(\w+)"')
MANY_CORES = 16


@dataclass(frozen=True)
class Chain:
    """This row splits a build's time into what more cores can shorten, and what they cannot."""

    HEAD = (
        "Project",
        "Built with",
        "Outside Ninja",
        "Longest chain in Ninja",
        "Both",
        f"All steps over {MANY_CORES} cores",
    )
    project: str
    tool: str
    serial_seconds: float
    chain_seconds: float
    total_seconds: float

    @property
    def cells(self):
        both = self.serial_seconds + self.chain_seconds
        times = (self.serial_seconds, self.chain_seconds, both, self.total_seconds / MANY_CORES)
        return self.project, self.tool, *(f"{seconds:.1f} s" for seconds in times)


def measure(project, tool, ninja_file, cost):
    """Give the row for a finished build that has cost so much in all."""
    steps = _steps(ninja_file.with_name(".ninja_log"))
    in_ninja = max(end for _, end in steps.values())
    total = sum(end - start for start, end in set(steps.values()))
    return Chain(project, tool, cost.seconds - in_ninja, _longest(ninja_file, steps), total)


def _steps(log):
    """Give the seconds at which the step that made each file started and ended."""
    steps = {}
    for line in log.read_text().splitlines()[1:]:
        start, end, _, output, _ = line.split("\t")
        steps[output] = (int(start) / 1000, int(end) / 1000)
    return steps


def _longest(ninja_file, steps):
    command = [Path(ninja.BIN_DIR, "ninja"), "-f", ninja_file.name, "-t", "graph"]
    graph = subprocess.check_output(command, cwd=ninja_file.parent, text=True)
    files = dict(_NODE.findall(graph))
    inputs = {}
    for origin, target in _ARROW.findall(graph):
        inputs.setdefault(target, []).append(origin)
    ready_at = {}
    for node in TopologicalSorter(inputs).static_order():
        start, end = steps.get(files.get(node), (0, 0))
        waits_until = max((ready_at[each] for each in inputs.get(node, ())), default=0)
        ready_at[node] = waits_until + end - start
    return max(ready_at.values())
