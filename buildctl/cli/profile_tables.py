"""Profiles as tables in the terminal."""

from collections.abc import Iterator, Sequence

from buildctl.profiling import comparison
from buildctl.profiling.comparison import Section, amount
from buildctl.profiling.results import Event, Profile

_HEADER = ("", "", "median", "spread", "share", "first run", "KleidiAI")


def print_profiles(profiles: Sequence[Profile], top: int) -> None:
    sections = comparison.sections(profiles)
    for section in sections:
        print(_plain(_title(section)))
        _print(list(_lines(section, top)), right=range(2, 6))
    if len(sections) > 1:
        _print_overview(profiles)
    if any(profile.emulated for profile in profiles):
        print(comparison.EMULATED)


def _title(section: Section) -> str:
    devices = {profile.where for profile in section.profiles}
    counts = {
        (len(run.samples), len(run.warmup)) for profile in section.profiles if (run := profile.run)
    }
    title = (
        f"{section.title} on {min(devices)}"
        if len(devices) == 1 and all(devices)
        else section.title
    )
    if len(counts) != 1:
        return title
    runs, warmup = min(counts)
    return f"{title}: {runs:,} run{'s' * (runs > 1)}" + f" after {warmup:,} to warm up" * bool(
        warmup
    )


def _lines(section: Section, top: int) -> Iterator[list[str]]:
    labels = section.labels if len(section.labels) > 1 else [""]
    yield list(_HEADER)
    for column, profile in enumerate(section.profiles):
        if profile.run:
            speedup = section.speedup(column)
            yield _line(
                "whole run" + (f" ({speedup:.2f}× the speed)" if speedup else ""),
                labels[column],
                profile.run,
            )
    for column, profile in enumerate(section.profiles):
        if profile.load:
            yield _line("loading", labels[column], profile.load)
    for rows in section.tables.values():
        yield []
        for cell in (cell for row in rows[:top] for cell in row.cells):
            event = cell.event
            yield _line(
                event.name + f" @{event.instruction}" * bool(event.instruction),
                labels[cell.column],
                event,
            )
        if len(rows) > top:
            yield [f"and {len(rows) - top:,} more; --top shows them"]


def _line(name: str, label: str, event: Event) -> list[str]:
    return [
        name,
        label,
        amount(event.median, event.unit),
        comparison.spread(event),
        "" if event.share is None else f"{event.share:.1%}",
        amount(event.warmup[0], event.unit) if event.warmup else "",
        "yes" if event.kleidiai else "no" if event.kind == "operator" and event.starts else "",
    ]


def _print_overview(profiles: Sequence[Profile]) -> None:
    def cell(profile: Profile | None) -> str:
        if not (profile and profile.run):
            return ""
        return amount(profile.run.median, profile.run.unit) + (
            " *" if profile.kleidiai_share else "  "
        )

    targets = comparison.targets(profiles)
    models = dict.fromkeys(profile.model for profile in profiles)
    lines = [[model, *(cell(found.get(model)) for found in targets.values())] for model in models]
    heading = "whole run" + " (* with KleidiAI)" * any(
        profile.kleidiai_share for profile in profiles
    )
    _print([[heading, *targets], *lines], right=range(1, len(targets) + 1))


def _print(lines: list[list[str]], right: range) -> None:
    """The first line is the header. Columns that have nothing under it are left out."""
    count = len(lines[0])
    lines = [[*map(_plain, line), *[""] * (count - len(line))] for line in lines]
    columns = [column for column in range(count) if any(line[column] for line in lines[1:])]
    widths = {column: max(len(line[column]) for line in lines) for column in columns}
    for line in lines:
        cells = (
            f"{line[column]:{'>' if column in right else '<'}{width}}"
            for column, width in widths.items()
        )
        print("  ".join(cells).rstrip())
    print()


def _plain(text: str) -> str:
    """A name comes from a file, and must not steer the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
