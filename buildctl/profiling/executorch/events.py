"""What the spans in an ETDump mean: which are operators, in what unit, and with what share."""

import re
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from buildctl.core.errors import BuildctlError
from buildctl.profiling.executorch import names
from buildctl.profiling.executorch.etdump import Block, Span
from buildctl.profiling.results import MICROSECONDS, Event, Kind, summarize

_KINDS: dict[str, Kind] = {
    names.RUN: "run",
    names.DELEGATE_CALL: "call",
    "OPERATOR_CALL": "call",
    "Method::init": "load",
    "Program::load": "load",
    "Program::load_method": "load",
}
# QNN puts a plain value where the end time belongs, and its unit at the end of the name.
_QNN_UNIT = re.compile(r" \((us|cycles|count|bytes|backend)\)$")
_QNN_OPERATOR = "OpId_"

_SpansByEvent = dict[tuple[str, int], list[Span]]


def from_blocks(
    blocks: Sequence[Block], warmup: int, name: str, unit: str = MICROSECONDS
) -> list[Event]:
    """Return each event with its statistics.

    The first `warmup` runs count in none, but the last run always counts. `unit` is what a
    microsecond on the runner's clock stands for, and `name` is the dump's name in errors.
    """
    runs = [index for index, block in enumerate(blocks) if _is_run(block)]
    warmup_runs = set(runs[:-1][:warmup])
    early: _SpansByEvent = defaultdict(list)
    measured: _SpansByEvent = defaultdict(list)
    for index, block in enumerate(blocks):
        group = early if index in warmup_runs else measured
        for span in block.spans:
            group[span.name, span.instruction].append(span)
    if not measured:
        raise BuildctlError(
            f"{name} holds no profiling events",
            remedy="build the runtime with EXECUTORCH_ENABLE_EVENT_TRACER=ON",
        )
    events = [_event(early[key], spans, unit) for key, spans in measured.items()]
    return _with_shares(_with_opaque_calls(events, unit), unit)


def _is_run(block: Block) -> bool:
    return any(span.name == names.RUN for span in block.spans)


def _event(early: list[Span], measured: list[Span], unit: str) -> Event:
    first = measured[0]
    own_unit = _QNN_UNIT.search(first.name)
    if first.delegated and own_unit:
        return summarize(
            first.name[: own_unit.start()],
            "operator" if _QNN_OPERATOR in first.name else "counter",
            [span.length for span in measured],
            warmup=[span.length for span in early],
            unit=own_unit[1],
            instruction=first.instruction,
        )
    kind = _KINDS.get(first.name, "operator")
    return summarize(
        first.name,
        kind,
        [span.length / 1000 for span in measured],
        warmup=[span.length / 1000 for span in early],
        unit=unit,
        kleidiai=first.delegated and names.is_kleidiai(first.name),
        instruction=None if kind in ("run", "load") else first.instruction,
        starts=[span.start / 1000 for span in early + measured],
    )


def _with_opaque_calls(events: list[Event], unit: str) -> list[Event]:
    """Make an operator of each call that has no timed operator inside, since it is all we know."""
    explained = set()
    for event in events:
        if event.kind == "operator" and event.unit == unit:
            explained.add(event.instruction)
    result = []
    for event in events:
        if event.kind == "call" and event.instruction not in explained:
            event = replace(event, kind="operator")
        result.append(event)
    return result


def _with_shares(events: list[Event], unit: str) -> list[Event]:
    """Give each operator its share of the run, or of all operators in a backend's own unit."""
    wholes: dict[str, float] = defaultdict(float)
    for event in events:
        part_of_whole = "run" if event.unit == unit else "operator"
        if event.kind == part_of_whole:
            wholes[event.unit] += _weight(event)
    result = []
    for event in events:
        if event.kind == "operator" and wholes[event.unit]:
            share = min(_weight(event) / wholes[event.unit], 1)
            event = replace(event, share=round(share, 6))
        result.append(event)
    return result


def _weight(event: Event) -> float:
    # A loop calls an operator many times in a run, and a branch seldom.
    return event.median * len(event.samples)
