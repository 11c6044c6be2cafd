"""This module chooses precompiled headers, and the runs of the compiler that get each one.

A precompiled header is the first lines of the opening of each of its users, so nothing changes
its place. The choice follows from sizes and never from a clock, so every build makes the same.
"""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate
from typing import NamedTuple

from buildctl.builders.batching import probing
from buildctl.builders.batching.kept import KeptAnswers
from buildctl.builders.batching.ninja_file import unescape
from buildctl.builders.batching.opening import Opening, OpeningReader, Span
from buildctl.builders.batching.preprocessed import Effect
from buildctl.builders.batching.probing import Probe
from buildctl.builders.batching.runs import Command, ConfiguredBuild, Run, grouped
from buildctl.builders.object_cache.command import CompileCommand

_LEAST_USERS = 3
# Sizes and costs are in bytes of preprocessed code.
_COST_OF_LOADING = 30_000
# These guesses at the system's headers only decide whether the compiler is asked at all.
_GUESSED_SIZES = {r"intrin|<arm_": 1_000_000, r"<(?!c(?!hrono|omplex))\w+>": 600_000, "<": 15_000}


class _Compiler(NamedTuple):
    """Making a header costs as much as parsing it so many times, and a fixed amount more."""

    oldest_version: int
    parses_to_make: float
    fixed_cost: int


# Before gcc 12, a header worked only if it could be loaded at the same address. gcc's are also
# several times as large, which every rebuild pays for when it takes them from the cache.
_COMPILERS = {"GNU": _Compiler(12, 2, 1_000_000), "Clang": _Compiler(14, 1.4, 600_000)}


class PrecompiledHeader(NamedTuple):
    """This is the text of a header that several runs with the same command begin with."""

    text: str
    users: list[Run]


@dataclass(eq=False)
class _Candidate:
    run: Run
    compiler: _Compiler
    opening: Opening
    sizes: list[int] = field(default_factory=lambda: [0])
    """At place N, this has the size of the first N lines. It goes as far as they are usable."""
    saved: int = 0
    """This is the size of the header that the run has been given so far."""


class _Branch(NamedTuple):
    """These candidates have their first `length` lines in common."""

    length: int
    members: list[_Candidate]

    @property
    def lines(self) -> list[str]:
        """Return the common lines."""
        return self.members[0].opening.lines[: self.length]


def choose(
    build: ConfiguredBuild, kept: KeptAnswers, runs: Sequence[Run]
) -> list[PrecompiledHeader]:
    """Return the precompiled headers that pay."""
    # A generator may yet write or hide a header, so nothing is known of what waits for one.
    settled = [run for run in runs if not build.graph.runs_anything(*run.edges[0].order_only)]
    readers = cache(lambda folders: OpeningReader(build.files, folders))
    groups = []
    asked: dict[Probe, list[_Candidate]] = {}
    for group in grouped(settled, lambda run: run.command):
        command = group[0].command
        if len(group) < _LEAST_USERS:
            continue
        compiler = _supported_compiler(build, command)
        if compiler is None:
            continue
        folders = _search_folders(build, command)
        reader = readers(folders)
        candidates = [_Candidate(run, compiler, reader.of(run.source)) for run in group]
        groups.append(candidates)
        for lines, members in _worth_asking(candidates, reader).items():
            guards = {span.guard for each in members for span in each.opening.spans}
            asked[Probe(command, folders, lines, tuple(sorted(guards - {""})))] = members
    for probe, effects in probing.ask(build, kept, asked).items():
        for candidate in asked[probe]:
            _measure(build, candidate, probe, effects)
    return [header for candidates in groups for header in _best_headers(candidates)]


def _supported_compiler(build: ConfiguredBuild, command: Command) -> _Compiler | None:
    """Return the command's compiler, if both that and the flags are known to allow a header."""
    described = build.answers.compiler(command.language)
    compiler = _COMPILERS.get(described.get("id", ""))
    major = described.get("version", "").partition(".")[0]
    if not (compiler and major.isdecimal() and int(major) >= compiler.oldest_version):
        return None
    # The object cache knows which flags make a compiler read or write no further file.
    whole = CompileCommand([*_words(command), "-o", "a.o", "-c", "a.c"], str(build.folder), {})
    return compiler if _words(command) and not whole.obstacle else None


@cache
def _words(command: Command) -> list[str]:
    """Return the compiler and its arguments, or nothing if only a shell can work them out."""
    text = unescape(" ".join([command.compiler, command.defines, command.includes, command.flags]))
    try:
        return [] if re.search(r"[$`]", text) else shlex.split(text)
    except ValueError:
        return []


def _search_folders(build: ConfiguredBuild, command: Command) -> tuple[str, ...]:
    """Return the -I folders, as the compiler will presumably list them."""
    words = _words(command)
    folders: dict[str, str] = {}
    for word, following in zip(words, [*words[1:], ""], strict=True):
        if word.startswith("-I"):
            folder = word.removeprefix("-I") or following
            if folder.startswith("/") and build.files.has_folder(folder):
                folders.setdefault(build.files.resolve(folder), folder)
    return tuple(folders.values())


def _branches(members: list[_Candidate], length: int = 0) -> Iterator[_Branch]:
    """Yield each longest beginning that enough of the candidates share, before those within it."""
    longer = [each for each in members if len(each.opening.lines) > length]
    groups = grouped(longer, lambda each: each.opening.lines[length])
    if length and [len(group) for group in groups] != [len(members)]:
        yield _Branch(length, members)
    for group in groups:
        if len(group) >= _LEAST_USERS:
            yield from _branches(group, length + 1)


def _worth_asking(
    candidates: list[_Candidate], reader: OpeningReader
) -> dict[tuple[str, ...], list[_Candidate]]:
    """Return the lines to probe, with the candidates that each probe answers for."""
    asked: dict[tuple[str, ...], list[_Candidate]] = {}
    answered: set[_Candidate] = set()
    for branch in sorted(_branches(candidates), key=lambda branch: -branch.length):
        lines = tuple(branch.lines)
        size = sum(reader.header_sizes.get(line) or _guessed_size(line) for line in lines)
        if _gain(branch.members, size) > 0:
            # A probe of more lines answers for these too.
            longer = next((each for each in asked if each[: len(lines)] == lines), lines)
            asked.setdefault(longer, []).extend(set(branch.members) - answered)
            answered.update(branch.members)
    return asked


def _guessed_size(line: str) -> int:
    return next((size for pattern, size in _GUESSED_SIZES.items() if re.search(pattern, line)), 0)


def _measure(
    build: ConfiguredBuild, candidate: _Candidate, probe: Probe, effects: list[Effect]
) -> None:
    """Cut a candidate's opening to the lines that it can get precompiled, and note their sizes."""
    opening = candidate.opening
    length = 0
    for own, probed, _ in zip(opening.lines, probe.lines, effects, strict=False):
        if own != probed:
            break
        length += 1
    for span in opening.spans:
        length = _usable_length(build, probe, span, effects[:length])
    del opening.lines[length:]
    candidate.sizes = list(accumulate((effect.size for effect in effects[:length]), initial=0))


def _usable_length(build: ConfiguredBuild, probe: Probe, span: Span, effects: list[Effect]) -> int:
    """Return how many lines are usable, given that a header's first lines are read before it.

    Those lines would see the header's guard defined, and would skip the header if they reached
    it. They would not be read at all if the header had been read already.
    """
    own = build.files.digest(span.path)
    outside_files = " ".join([*probe.command, *probe.lines[: span.end]])
    mention = span.guard and re.search(rf"(?:\b|-[DU]){span.guard}\b", outside_files)
    is_noticed = bool(mention)
    is_read = False
    for place, effect in enumerate(effects[: span.end]):
        is_noticed |= any(guard == span.guard and file != own for guard, file in effect.guards)
        is_read |= own in effect.files
        if place >= span.start and (is_noticed or (is_read and effect.size)):
            return place
    return len(effects)


def _best_headers(candidates: list[_Candidate]) -> list[PrecompiledHeader]:
    """Add the header that gains most, for as long as one gains anything."""
    measured = [each for each in candidates if len(each.sizes) > 1]
    branches = list(_branches(measured))
    texts: dict[_Candidate, str] = {}

    def size(branch: _Branch) -> int:
        return branch.members[0].sizes[branch.length]

    def gain(branch: _Branch) -> int:
        return _gain(branch.members, size(branch))

    while branches and gain(best := max(branches, key=gain)) > 0:
        for member in best.members:
            if member.saved < size(best):
                member.saved = size(best)
                texts[member] = "".join(best.lines)
    headers = []
    for users in grouped(texts, texts.__getitem__):
        headers.append(PrecompiledHeader(texts[users[0]], [each.run for each in users]))
    return headers


def _gain(members: list[_Candidate], size: int) -> int:
    saved = sum(max(0, size - (each.saved or _COST_OF_LOADING)) for each in members)
    compiler = members[0].compiler
    return saved - round(compiler.parses_to_make * size) - compiler.fixed_cost
