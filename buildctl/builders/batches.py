"""Which sources are compiled as one. It follows from their text and order alone, so every build chooses the same."""

from collections.abc import Mapping, Sequence

from buildctl.builders import timing
from buildctl.builders.includes import Source

# A batch is chosen among this many neighbours, so that an edit can regroup no others.
NEIGHBOURS = 32
# An edit compiles its whole batch again, which may take this many seconds longer than the edited file alone.
MAX_WAIT = 1.2
# For sources that nobody edits. With many cores, the longest batch is the least time that a build can take.
MAX_SECONDS = 8


def choose(sources: Sequence[Source], measured: Mapping[str, float], *, are_edited: bool) -> list[list[Source]]:
    """The sources must have one compiler command. Each is in one batch, perhaps alone."""
    times = {source: timing.estimate(source.path, source.outline.size, measured) for source in sources}

    def is_quick(*batch: Source) -> bool:
        each = [times[source] for source in batch]
        return timing.together(each) <= (min(each).seconds + MAX_WAIT if are_edited else MAX_SECONDS)

    chosen: list[list[Source]] = []
    for start in range(0, len(sources), NEIGHBOURS):
        near: list[list[Source]] = []
        for source in sources[start : start + NEIGHBOURS]:
            if batch := next((batch for batch in near if is_quick(source, *batch) and _agrees(source, batch)), None):
                batch.append(source)
            else:
                near.append([source])
        chosen += near
    return chosen


def text(batch: Sequence[Source]) -> str:
    lines = []
    for source in batch:
        macros = sorted(source.outline.macros)
        lines += [f'#pragma push_macro("{name}")' for name in macros]
        lines += [f'#include "{source.path}"']
        lines += [f'#pragma pop_macro("{name}")' for name in macros]
    return "\n".join([*lines, ""])


def _agrees(source: Source, batch: list[Source]) -> bool:
    return (
        source.is_ordinary
        and batch[0].is_ordinary
        and source.outline.namespaces == batch[0].outline.namespaces
        and not any(_disturbs(source, other) or _disturbs(other, source) for other in batch)
    )


def _disturbs(one: Source, other: Source) -> bool:
    """Whether `other` mentions something that only `one` brings.

    The compiler refuses most such clashes, but not all: it merges two `static int count;` into one variable.
    """
    survey = one.search.survey
    brought = {path: survey[path] for path in one.files - other.files}
    # A source's own macros end with it.
    macros = (each.macros for path, each in brought.items() if path != one.path)
    names = set[str]().union(*macros, *(each.private for each in brought.values()))
    is_mentioned = any(not names.isdisjoint(survey[path].words) for path in other.files - one.files)
    return is_mentioned or any(each.changes_compiler for each in brought.values())
