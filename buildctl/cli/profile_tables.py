"""Profiles in the terminal: first the findings of each, and then its operators."""

import shutil
import textwrap
from collections.abc import Collection, Iterator, Sequence

from buildctl.profiling import findings
from buildctl.profiling.executorch import names
from buildctl.profiling.reports import layout, summary
from buildctl.profiling.reports.layout import ReportSection
from buildctl.profiling.results import INSTRUCTIONS, Event, ModelProfile
from buildctl.profiling.wording import amount, counted, figure, printable, spread

_Line = list[str] | str
"""A line of a table is a list of cells, or text that spans the columns."""


def print_profiles(profiles: Sequence[ModelProfile], top: int) -> None:
    """Print the report, with the `top` costliest operators of each model."""
    sections = layout.sections(profiles)
    for section in sections:
        for profile in section.profiles:
            print(printable(summary.title(profile, profiles)))
            _print_findings(profile)
        _print_table(list(_operator_lines(section, top)), right_aligned=range(2, 6))
    if len(sections) > 1:
        _print_overview(profiles)
    for note in summary.caveats(profiles):
        _print_wrapped("", note)


def _print_findings(profile: ModelProfile) -> None:
    for answer in summary.answers(profile):
        head = f"  {answer.topic:10}"
        _print_wrapped(head, answer.text)
        for detail in answer.details:
            _print_wrapped(" " * len(head), detail)
    print()
    # With one operator, the table by type would only repeat the next one.
    if not profile.findings or len(profile.operators) < 2:
        return
    lines: list[_Line] = [["  by type", "count", "total", "share"]]
    for group in profile.findings.operator_types[: summary.MAX_TYPES]:
        total = figure(group.total, group.unit)
        lines.append([f"  {group.name}", str(group.count), total, f"{group.share:.1%}"])
    _print_table(lines, right_aligned=range(1, 4))


def _operator_lines(section: ReportSection, top: int) -> Iterator[_Line]:
    labels = section.labels if len(section.labels) > 1 else [""]
    runs = [profile.run for profile in section.profiles if profile.run]
    cost = "median"
    if any(run.unit == INSTRUCTIONS for run in runs):
        cost = INSTRUCTIONS
    yield [_runs_made(runs), "", cost, "spread", "share", "first run", "KleidiAI"]
    for column, profile in enumerate(section.profiles):
        if profile.run:
            ratio = section.ratio(column)
            name = f"whole run ({ratio})" if ratio else "whole run"
            yield _event_line(name, labels[column], profile.run)
    for column, profile in enumerate(section.profiles):
        if profile.load:
            yield _event_line("loading", labels[column], profile.load)
    for rows in section.tables.values():
        yield ""
        for row in rows[:top]:
            for cell in row.cells:
                yield _event_line(findings.label(cell.event), labels[cell.column], cell.event)
                if row.origin_after(cell):
                    yield f"    {row.origin_after(cell)}"
        if len(rows) > top:
            yield f"and {len(rows) - top:,} more; --top shows them"


def _runs_made(runs: list[Event]) -> str:
    """Say how many runs there were, if that is the same for all."""
    counts = {(len(run.samples), len(run.warmup)) for run in runs}
    if len(counts) != 1:
        return ""
    samples, warmup = counts.pop()
    if warmup:
        return f"{counted(samples, 'run')} after {warmup:,} to warm up"
    return counted(samples, "run")


def _event_line(name: str, label: str, event: Event) -> list[str]:
    share = first_run = kleidiai = ""
    if event.share is not None:
        share = f"{event.share:.1%}"
    if event.warmup:
        first_run = figure(event.warmup[0], event.unit)
    if event.kind == "operator" and event.starts and event.name != names.DELEGATE_CALL:
        kleidiai = "yes" if event.kleidiai else "no"
    median = figure(event.median, event.unit)
    return [name, label, median, spread(event), share, first_run, kleidiai]


def _print_overview(profiles: Sequence[ModelProfile]) -> None:
    heading = "whole run"
    if any(profile.kleidiai_share for profile in profiles):
        heading += " (* with KleidiAI)"
    targets = layout.targets(profiles)
    lines: list[_Line] = [[heading, *targets]]
    for model in dict.fromkeys(profile.model for profile in profiles):
        cells = [_overview_cell(by_model.get(model)) for by_model in targets.values()]
        lines.append([model, *cells])
    _print_table(lines, right_aligned=range(1, len(targets) + 1))


def _overview_cell(profile: ModelProfile | None) -> str:
    if not (profile and profile.run):
        return ""
    mark = "*" if profile.kleidiai_share else " "
    return f"{amount(profile.run.median, profile.run.unit)} {mark}"


def _print_table(lines: list[_Line], right_aligned: Collection[int]) -> None:
    """Print lines under the first, which is the header. An empty column is left out."""
    header, *rows = [list(map(printable, line)) for line in lines if isinstance(line, list)]
    widths = {}
    for column, heading in enumerate(header):
        widest = max((len(row[column]) for row in rows), default=0)
        if widest:
            widths[column] = max(widest, len(heading))
    for line in lines:
        if isinstance(line, str):
            print(printable(line))
            continue
        cells = []
        for column, width in widths.items():
            align = str.rjust if column in right_aligned else str.ljust
            cells.append(align(printable(line[column]), width))
        print("  ".join(cells).rstrip())
    print()


def _print_wrapped(head: str, text: str) -> None:
    """Print text after a head. Only a terminal has a width to wrap at."""
    width = shutil.get_terminal_size(fallback=(10_000, 0)).columns
    wrapped = textwrap.fill(
        printable(text),
        max(width, 40),
        initial_indent=head,
        subsequent_indent=" " * len(head),
        break_on_hyphens=False,
    )
    print(wrapped)
