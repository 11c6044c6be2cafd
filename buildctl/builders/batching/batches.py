"""Which sources are compiled as one. It follows from their text and order alone, so every build chooses the same."""

from collections.abc import Mapping, Sequence

from buildctl.builders.batching.includes import Source

# A batch is chosen among this many neighbours, so that an edit can regroup no others.
NEIGHBOURS = 32
# Seconds of a batch, beyond its headers. An edit compiles a whole batch again, so those of a local folder are short.
# The others are bounded too, since with many cores the longest batch is the least time that a build can take.
EDITED, PINNED = 2, 7
SECONDS_OF_CPP_HEADERS = 0.9
_BYTES_A_SECOND = {"C": 32_000, "C++": 12_000}


def seconds(path: str, size: int, measured: Mapping[str, float]) -> float:
    """A cautious guess at a source's time beyond its headers. No clock is read, or the bundle would depend on it."""
    is_c = path.endswith(".c")
    if ends := [end for end in measured if path.endswith(f"/{end}")]:
        return max(0, measured[max(ends, key=len)] - (0 if is_c else SECONDS_OF_CPP_HEADERS))
    return size / _BYTES_A_SECOND["C" if is_c else "C++"]


def choose(
    sources: Sequence[Source], measured: Mapping[str, float], most: float
) -> list[list[Source]]:
    """The sources must have one compiler command. Each is in one batch, perhaps alone."""
    times = {source: seconds(source.path, source.outline.size, measured) for source in sources}

    def fits(source: Source, batch: list[Source]) -> bool:
        return sum(times[each] for each in (source, *batch)) <= most and _agrees(source, batch)

    chosen: list[list[Source]] = []
    for start in range(0, len(sources), NEIGHBOURS):
        near: list[list[Source]] = []
        for source in sources[start : start + NEIGHBOURS]:
            if batch := next((batch for batch in near if fits(source, batch)), None):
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
