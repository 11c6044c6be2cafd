"""This module chooses which headers are worth precompiling, and for which compiler runs.

A run gets only headers that it reads anyway, before any code. Two headers never change places if
one mentions a macro that the other sets.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from buildctl.builders.batching.batches import Batch
from buildctl.builders.batching.includes import Header, Reading
from buildctl.builders.batching.survey import Survey

# Costs are in bytes of code to parse. Those of the system's headers are guesses.
_SYSTEM_COSTS = {r"intrin|arm_neon|arm_sve": 1_000_000, r"^<\w+>$": 60_000, "": 5_000}
_RUNS_TO_MAKE = 2
"""Precompiling a header takes about as long as parsing it this many times."""
_LEAST_GAIN = 1_500_000
_MOST_CANDIDATES = 100

_RunSet = int
"""Each bit stands for the run at that place in the list."""


@dataclass(frozen=True)
class PrecompiledHeader:
    """This is a list of headers that several runs share."""

    headers: list[Header]
    users: list[int]
    """These are the places of those runs in the list."""

    @property
    def text(self) -> str:
        """Return the file that includes the headers."""
        return "".join(f"#include {header.spelling}\n" for header in self.headers)


def choose(runs: Sequence[Batch]) -> list[PrecompiledHeader]:
    """Return the precompiled headers for runs that all have the same compiler command."""
    search = runs[0][0].search
    surely_read = [_surely_read(run) for run in runs]
    readers: dict[Header, _RunSet] = defaultdict(int)
    for place, headers in enumerate(surely_read):
        for header in headers:
            readers[header] |= 1 << place
    costs = _costs(search.survey, readers)

    chosen = []
    left = (1 << len(runs)) - 1
    while users := _best(costs, left):
        left &= ~users
        places = [place for place in range(len(runs)) if users >> place & 1]
        headers = [each for each in surely_read[places[0]] if readers[each] & users == users]
        # Fewer headers may suit more of the runs.
        of_system = [header for header in headers if not header.path]
        options = [_for_unaffected(runs, places, each) for each in (headers, of_system)]
        best = max(options, key=lambda option: _gain(search.survey, option))
        if _gain(search.survey, best) > 0:
            chosen.append(best)
    return chosen


def _surely_read(run: Batch) -> list[Header]:
    if not run[0].is_ordinary:
        return []
    search = run[0].search
    headers: dict[Header, None] = {}
    for source in run:
        headers.update(dict.fromkeys(search.leading(source.path)))
    return [header for header in headers if _can_be_read_twice(search.survey, header)]


def _can_be_read_twice(survey: Survey, header: Header) -> bool:
    if header.path:
        return survey[header.path].is_guarded
    is_generated = header.spelling[1:-1].rpartition("/")[2] in survey.generated_names
    return header.spelling.startswith("<") and not is_generated


def _costs(survey: Survey, readers: dict[Header, _RunSet]) -> dict[_RunSet, int]:
    """Return, for the most promising sets of runs, the cost of the headers that just they read."""
    costs: Counter[_RunSet] = Counter()
    for header, runs in readers.items():
        if runs.bit_count() > _RUNS_TO_MAKE:
            costs[runs] += _cost(survey, header)
    best_first = sorted(costs, key=lambda runs: -runs.bit_count() * costs[runs])
    return {runs: costs[runs] for runs in best_first[:_MOST_CANDIDATES]}


def _cost(survey: Survey, header: Header) -> int:
    if header.path:
        return survey[header.path].size
    pattern = next(each for each in _SYSTEM_COSTS if re.search(each, header.spelling))
    return _SYSTEM_COSTS[pattern]


def _best(costs: dict[_RunSet, int], users: _RunSet) -> _RunSet:
    """Narrow the users for as long as what they then have in common makes up for those left out."""

    @cache
    def gain(runs: _RunSet) -> int:
        in_common = sum(cost for readers, cost in costs.items() if readers & runs == runs)
        return (runs.bit_count() - _RUNS_TO_MAKE) * in_common

    while True:
        narrower = max([users, *(users & readers for readers in costs)], key=gain)
        if narrower == users:
            return users if gain(users) >= _LEAST_GAIN else 0
        users = narrower


def _gain(survey: Survey, precompiled: PrecompiledHeader) -> int:
    cost = sum(_cost(survey, header) for header in precompiled.headers)
    return (len(precompiled.users) - _RUNS_TO_MAKE) * cost


def _for_unaffected(
    runs: Sequence[Batch], places: list[int], headers: list[Header]
) -> PrecompiledHeader:
    """Precompile the headers for those runs whose own headers mean the same after them."""
    search = runs[0][0].search
    precompiled = search.reading(tuple(headers))

    @cache
    def is_unaffected(reading: Reading) -> bool:
        names = {name.rpartition("/")[2] for name in reading.system_headers}
        if not names.isdisjoint(search.survey.generated_names):
            return False
        # Such a header may hold a switch that has to come before the system's headers.
        if any(search.survey[path].changes_compiler for path in reading.paths - precompiled.paths):
            return False
        return search.is_order_harmless(reading.order, precompiled.order)

    users = [place for place in places if all(is_unaffected(each.reading) for each in runs[place])]
    return PrecompiledHeader(headers, users)
