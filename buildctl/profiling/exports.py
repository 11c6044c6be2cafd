"""Profiles for other tools: CSV for a spreadsheet, and Chrome's trace format for Perfetto."""

import csv
import io
from collections.abc import Iterator, Sequence

import msgspec

from buildctl.profiling.results import Profile

_PROFILE_COLUMNS = ("model", "device", "emulated", "bundle")
_EVENT_COLUMNS = ("name", "kind", "instruction", "unit", "median", "spread", "share", "kleidiai")


def as_csv(profiles: Sequence[Profile]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*_PROFILE_COLUMNS, *_EVENT_COLUMNS, "min", "max", "samples", "first warm-up"])
    for profile in profiles:
        head = [_cell(getattr(profile, column)) for column in _PROFILE_COLUMNS]
        for event in profile.events:
            tail = (
                min(event.samples),
                max(event.samples),
                len(event.samples),
                next(iter(event.warmup), None),
            )
            writer.writerow(
                [*head, *(_cell(getattr(event, column)) for column in _EVENT_COLUMNS), *tail]
            )
    return text.getvalue().encode(errors="replace")


def _cell(value: object) -> object:
    # A spreadsheet would run such a name as a formula.
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value


def as_trace(profiles: Sequence[Profile]) -> bytes:
    """One process for each profile, all starting at 0."""
    entries = [
        entry for process, profile in enumerate(profiles, 1) for entry in _entries(profile, process)
    ]
    return msgspec.json.encode({"displayTimeUnit": "ns", "traceEvents": entries})


def _entries(profile: Profile, process: int) -> Iterator[dict[str, object]]:
    title = ", ".join(filter(None, [profile.model, profile.where, profile.bundle]))
    track = {"pid": process, "tid": process}
    yield track | {"ph": "M", "name": "process_name", "args": {"name": title}}
    origin = min((event.starts[0] for event in profile.events if event.starts), default=0)
    moments = [start - origin for start in profile.run.starts] if profile.run else []
    # Slices that begin together nest in the order given, so the longer come first.
    for event in sorted(profile.events, key=lambda event: (not event.starts, -event.median)):
        values = event.warmup + event.samples
        if event.starts:
            for index, (start, length) in enumerate(zip(event.starts, values, strict=True)):
                details = {"warm-up": index < len(event.warmup), "kleidiai": event.kleidiai}
                timing = {"ts": round(start - origin, 3), "dur": length}
                yield {
                    **track,
                    **timing,
                    "ph": "X",
                    "name": event.name,
                    "cat": event.kind,
                    "args": details,
                }
        else:
            # A value with no time of its own is drawn as a counter, at the start of its run.
            for moment, value in zip(moments or range(len(values)), values, strict=False):
                yield {
                    **track,
                    "ph": "C",
                    "name": event.name,
                    "ts": round(moment, 3),
                    "args": {event.unit: value},
                }
