"""This module chooses the C sources that are compiled as one file.

The compiler refuses most clashes between sources, but not all: it merges two `static int count;`
into one variable. So sources stay apart unless their text shows that they can share a run. For
C++ no text can show that, because any declaration may change which overload a call means.
"""

import zlib
from collections.abc import Iterator, Sequence
from functools import cache

from buildctl.builders.batching.includes import CompiledSource, Reading, SearchPath

# A batch is chosen among at most this many neighbours, so that an edit can regroup no others.
MOST_NEIGHBOURS = 64
# An edit compiles a whole batch again, so those of a local folder are short. The others are
# bounded too, since with many cores the longest batch is the least time that a build can take.
MOST_BYTES_IN_FOLDER = 64_000
MOST_BYTES_IF_PINNED = 224_000
# The first can hide a static name in a macro. The others have another value in a batch.
_RISKY_WORDS = frozenset(("static", "__COUNTER__", "__BASE_FILE__", "__INCLUDE_LEVEL__"))

Batch = list[CompiledSource]


def choose(sources: Sequence[CompiledSource], most_bytes: int) -> list[Batch]:
    """Put each source into one batch, perhaps alone. All must have the same compiler command."""
    rules = _Rules(sources)

    def fits(source: CompiledSource, batch: Batch) -> bool:
        if sum(each.outline.size for each in (source, *batch)) > most_bytes:
            return False
        return all(rules.can_share(source, other) for other in batch)

    alone: list[Batch] = []
    shared: list[Batch] = []
    for source in sources:
        if not rules.is_understood(source):
            alone.append([source])
            continue
        batch = next((batch for batch in shared if fits(source, batch)), None)
        if batch:
            batch.append(source)
        else:
            shared.append([source])
    return alone + shared


def text(batch: Batch) -> str:
    """Return the file that includes a batch's sources. Each one's own macros end with it."""
    lines = []
    for source in batch:
        macros = sorted(source.outline.macros | source.outline.macro_bodies.keys())
        lines += [f'#pragma push_macro("{name}")\n' for name in macros]
        lines.append(f'#include "{source.path}"\n')
        lines += [f'#pragma pop_macro("{name}")\n' for name in macros]
    return "".join(lines)


def neighbourhoods(sources: Sequence[CompiledSource]) -> Iterator[Sequence[CompiledSource]]:
    """Cut the list at places that follow from names, so that a new source seldom moves a cut."""
    if len(sources) <= MOST_NEIGHBOURS:
        yield sources
        return
    names = [source.path.rpartition("/")[2].encode(errors="replace") for source in sources]
    margin = MOST_NEIGHBOURS // 4
    cut = min(range(margin, len(names) - margin), key=lambda place: zlib.crc32(names[place]))
    yield from neighbourhoods(sources[:cut])
    yield from neighbourhoods(sources[cut:])


class _Rules:
    """This tells which of one command's sources can share a run."""

    def __init__(self, sources: Sequence[CompiledSource]) -> None:
        self._search: SearchPath = sources[0].search
        self._survey = self._search.survey
        self._risky_words = self._with_macros(sources)
        self._is_plain_header = cache(self._check_header)
        self._can_follow = cache(self._check_headers)
        self._extra = cache(self._extra_names)

    def is_understood(self, source: CompiledSource) -> bool:
        """Tell whether the outlines show all that a source and its headers declare."""
        outline = source.outline
        unfound = {name.rpartition("/")[2] for name in source.reading.system_headers}
        return (
            source.is_ordinary
            and outline.outer_words & self._risky_words <= {"static"}
            and outline.words & _RISKY_WORDS <= {"static"}
            and unfound.isdisjoint(self._survey.generated_names)
            and all(map(self._is_plain_header, source.reading.paths))
        )

    def can_share(self, one: CompiledSource, other: CompiledSource) -> bool:
        """Tell whether two sources mean the same in one run, whichever comes first."""
        return not (self._disturbs(one, other) or self._disturbs(other, one))

    def _disturbs(self, first: CompiledSource, second: CompiledSource) -> bool:
        if not self._can_follow(first.reading, second.reading):
            return True
        brought, _ = self._extra(first.reading, second.reading)
        _, later_words = self._extra(second.reading, first.reading)
        words = second.outline.words
        if not (brought.isdisjoint(words) and first.outline.private.isdisjoint(words)):
            return True
        if not first.outline.private.isdisjoint(later_words):
            return True
        return not self._extra_macros(first.reading, second.reading).isdisjoint(
            second.outline.tested
        )

    def _check_header(self, path: str) -> bool:
        """Tell whether one copy of a header can serve several sources."""
        outline = self._survey[path]
        return not (
            outline.has_static_variable or outline.has_computed_include
        ) and outline.code_words & self._risky_words <= {"static"}

    def _check_headers(self, first: Reading, second: Reading) -> bool:
        """Tell whether the second source's headers mean the same after the first one's."""
        for path in first.paths - second.paths:
            brought = self._survey[path]
            if brought.changes_compiler:
                return False
            macros = brought.macros | brought.early_macros
            if any(not macros.isdisjoint(self._survey[each].words) for each in second.paths):
                return False
        system_macros = self._extra_macros(first, second)
        if any(not system_macros.isdisjoint(self._survey[each].tested) for each in second.paths):
            return False
        brought_names, _ = self._extra(first, second)
        _, later_words = self._extra(second, first)
        if not brought_names.isdisjoint(later_words):
            return False
        return self._search.is_order_harmless(second.order, first.order)

    def _extra_macros(self, one: Reading, other: Reading) -> set[str]:
        """Return the macros of the system's headers that only `one` gets."""
        survey = self._survey
        return survey.extra_macros(frozenset(one.system_headers), frozenset(other.system_headers))

    def _extra_names(self, one: Reading, other: Reading) -> tuple[set[str], set[str]]:
        """Return what the headers that only `one` reads declare, and what they mention."""
        declared: set[str] = set()
        mentioned: set[str] = set()
        for path in one.paths - other.paths:
            outline = self._survey[path]
            declared.update(outline.macros, outline.private)
            mentioned.update(outline.words)
        return declared, mentioned

    def _with_macros(self, sources: Sequence[CompiledSource]) -> set[str]:
        """Return the risky words, and every macro that may expand to one."""
        paths = {source.path for source in sources}
        paths.update(*(source.reading.paths for source in sources))
        macros = [pair for path in paths for pair in self._survey[path].macro_bodies.items()]
        words: set[str] = set()
        added = set(_RISKY_WORDS)
        while added:
            words |= added
            added = {name for name, body in macros if not body.isdisjoint(added)} - words
        return words
