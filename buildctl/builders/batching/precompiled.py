"""Which headers are worth precompiling, and for whom. No compiler run gets a header that it would not read anyway."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from buildctl.builders.batching.includes import Header, Source, Survey

# Costs are in bytes of code to parse. Those of the system's headers are guesses that include what they include.
_SYSTEM_COSTS = {r"intrin|arm_neon|arm_sve": 1_000_000, r"^<\w+>$": 60_000, "": 5_000}
_RUNS_TO_MAKE = 2
_LEAST_GAIN = 1_500_000
_MOST_CANDIDATES = 100

Run = Sequence[Source]


@dataclass(frozen=True)
class Precompiled:
    headers: list[Header]
    users: list[int]
    """Their places among the runs."""
    files: set[str]

    @property
    def text(self) -> str:
        return "".join(f"#include {header.spelling}\n" for header in self.headers)


def choose(runs: Sequence[Run]) -> list[Precompiled]:
    """The runs must have one compiler command."""
    survey = runs[0][0].search.survey
    sure = [_surely_read(run) for run in runs]
    # Sets of runs are the bits of a number.
    readers: dict[Header, int] = {}
    for place, headers in enumerate(sure):
        for header in headers:
            readers[header] = readers.get(header, 0) | 1 << place
    costs: dict[int, int] = {}
    for header, bits in readers.items():
        if bits.bit_count() > _RUNS_TO_MAKE:
            costs[bits] = costs.get(bits, 0) + _cost(survey, header)
    costs = dict(
        sorted(costs.items(), key=lambda each: -each[0].bit_count() * each[1])[:_MOST_CANDIDATES]
    )
    chosen, left = [], (1 << len(runs)) - 1
    while users := _best(costs, left):
        left &= ~users
        places = [place for place in range(len(runs)) if users >> place & 1]
        headers = [header for header in sure[places[0]] if readers[header] & users == users]
        search = runs[0][0].search
        paths = {
            each.path
            for header in headers
            if header.path
            for each in (header, *search.reached(header.path))
        }
        paths.discard("")
        words = frozenset().union(*(survey[path].words for path in paths))
        if places := [place for place in places if _is_indifferent(runs[place], paths, words)]:
            chosen.append(Precompiled(headers, places, paths))
    return chosen


def _surely_read(run: Run) -> list[Header]:
    survey = run[0].search.survey
    reached = (
        header for source in run for header in source.search.reached(source.path, surely=True)
    )
    # A header in quotes that is not there yet is one that the build generates.
    fit = (
        each
        for each in reached
        if (survey[each.path].is_guarded if each.path else each.spelling[0] == "<")
    )
    return list(dict.fromkeys(fit)) if run[0].is_ordinary else []


def _cost(survey: Survey, header: Header) -> int:
    if header.path:
        return survey[header.path].size
    return next(
        cost for pattern, cost in _SYSTEM_COSTS.items() if re.search(pattern, header.spelling)
    )


def _best(costs: dict[int, int], users: int) -> int:
    """Narrow the users for as long as what they then have in common makes up for those left out."""

    def gain(bits: int) -> int:
        return (bits.bit_count() - _RUNS_TO_MAKE) * sum(
            cost for each, cost in costs.items() if each & bits == bits
        )

    while (
        narrower := max(dict.fromkeys([users, *(users & bits for bits in costs)]), key=gain)
    ) != users:
        users = narrower
    return users if gain(users) >= _LEAST_GAIN else 0


def _is_indifferent(run: Run, paths: set[str], words: frozenset[str]) -> bool:
    """Whether none of the run's other headers sets a macro that would come too late for the precompiled ones."""
    survey = run[0].search.survey
    others = {path for source in run for path in source.files if path != source.path} - paths
    return not any(
        survey[path].changes_compiler or not survey[path].macros.isdisjoint(words)
        for path in others
    )
