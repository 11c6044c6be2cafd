"""Profiles for other tools: Markdown for a pull request, CSV, and a trace for Perfetto."""

import csv
import io
import re
from collections.abc import Iterator, Sequence

import msgspec

from buildctl.profiling.reports import summary
from buildctl.profiling.results import Event, ModelProfile
from buildctl.profiling.wording import amount, printable

_PROFILE_COLUMNS = ("model", "device", "emulated", "bundle")
_EVENT_COLUMNS = ("name", "kind", "instruction", "unit", "median", "spread", "share", "kleidiai")
_SAMPLE_COLUMNS = ("min", "max", "samples", "first warm-up")
_ORIGIN_COLUMNS = ("module", "shapes")

_TraceEntry = dict[str, object]


def as_markdown(profiles: Sequence[ModelProfile]) -> bytes:
    """Return the findings of each profile, and its costliest operator types."""
    lines = []
    for profile in profiles:
        title = summary.title(profile, profiles)
        lines += [f"### {_markdown_text(title)}", ""]
        for answer in summary.answers(profile):
            lines.append(f"- **{answer.topic}:** {_markdown_text(answer.text)}")
            lines += [f"  - {_markdown_text(detail)}" for detail in answer.details]
        if profile.findings:
            lines += ["", "| Operator type | Operators | Total | Share |", "|---|--:|--:|--:|"]
            for group in profile.findings.operator_types[: summary.MAX_TYPES]:
                name = _markdown_text(group.name)
                total = amount(group.total, group.unit)
                lines.append(f"| {name} | {group.count} | {total} | {group.share:.1%} |")
        lines.append("")
    lines += [f"{note}\n" for note in summary.caveats(profiles)]
    return "\n".join(lines).encode(errors="replace")


def _markdown_text(text: str) -> str:
    escaped = re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", printable(text))
    # GitHub would take `@1` for a user, and `#1` for an issue, even after a backslash.
    return re.sub(r"[@#]\d+|@", r"`\g<0>`", escaped)


def as_csv(profiles: Sequence[ModelProfile]) -> bytes:
    """Return a table with a row for each event."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*_PROFILE_COLUMNS, *_EVENT_COLUMNS, *_SAMPLE_COLUMNS, *_ORIGIN_COLUMNS])
    for profile in profiles:
        for event in profile.events:
            row = _csv_cells(profile, _PROFILE_COLUMNS) + _csv_cells(event, _EVENT_COLUMNS)
            first_warmup = next(iter(event.warmup), None)
            row += [min(event.samples), max(event.samples), len(event.samples), first_warmup]
            writer.writerow(row + _csv_cells(event, _ORIGIN_COLUMNS))
    return text.getvalue().encode(errors="replace")


def _csv_cells(record: ModelProfile | Event, columns: Sequence[str]) -> list[object]:
    cells = []
    for column in columns:
        value = getattr(record, column)
        # A spreadsheet would run such a name as a formula.
        if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")):
            value = f"'{value}"
        cells.append(value)
    return cells


def as_trace(profiles: Sequence[ModelProfile]) -> bytes:
    """Return a trace in Chrome's format, with a process for each profile, all starting at 0."""
    entries = []
    for process, profile in enumerate(profiles, 1):
        for entry in _trace_entries(profile):
            entries.append({"pid": process, "tid": process} | entry)
    return msgspec.json.encode({"displayTimeUnit": "ns", "traceEvents": entries})


def _trace_entries(profile: ModelProfile) -> Iterator[_TraceEntry]:
    title = ", ".join(filter(None, [profile.model, profile.where, profile.bundle]))
    yield {"ph": "M", "name": "process_name", "args": {"name": title}}
    origin = min((event.starts[0] for event in profile.events if event.starts), default=0)
    run_starts = [start - origin for start in profile.run.starts] if profile.run else []
    # Slices that begin together nest in the order given, so the longer come first.
    for event in sorted(profile.events, key=lambda event: (not event.starts, -event.median)):
        if event.starts:
            yield from _slices(event, origin)
        else:
            yield from _counter_values(event, run_starts)


def _slices(event: Event, origin: float) -> Iterator[_TraceEntry]:
    values = event.warmup + event.samples
    for index, (start, length) in enumerate(zip(event.starts, values, strict=True)):
        yield {
            "ph": "X",
            "name": event.name,
            "cat": event.kind,
            "ts": round(start - origin, 3),
            "dur": length,
            "args": {"warm-up": index < len(event.warmup), "kleidiai": event.kleidiai},
        }


def _counter_values(event: Event, run_starts: Sequence[float]) -> Iterator[_TraceEntry]:
    """Draw a value that has no time of its own as a counter, at the start of its run."""
    values = event.warmup + event.samples
    for moment, value in zip(run_starts or range(len(values)), values, strict=False):
        yield {"ph": "C", "name": event.name, "ts": round(moment, 3), "args": {event.unit: value}}
