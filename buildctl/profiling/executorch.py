"""What the events in an ETDump mean: which are operators, in what unit, and whether KleidiAI ran them."""

import re
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from buildctl.core.errors import BuildctlError
from buildctl.profiling.etdump import Block, Span
from buildctl.profiling.results import MICROSECONDS, Event, Kind, summarize

_RUN = "Method::execute"
_KINDS: dict[str, Kind] = {
    _RUN: "run",
    "DELEGATE_CALL": "call",
    "OPERATOR_CALL": "call",
    "Method::init": "load",
    "Program::load": "load",
    "Program::load_method": "load",
}
# XNNPACK does not name KleidiAI, but uses these packed input types only for its kernels.
_KLEIDIAI = re.compile(r"[( ](QP8|PF32|PF16|PQS8)[,)]")
# QNN puts a plain value where the end time belongs, and its unit at the end of the name.
_QNN_UNIT = re.compile(r" \((us|cycles|count|bytes|backend)\)$")
_QNN_OPERATOR = "OpId_"

_Key = tuple[str, int]


def events(blocks: Sequence[Block], warmup: int, name: str) -> list[Event]:
    """Each event with its statistics. The first `warmup` runs are kept apart, but never the last."""
    runs = [
        index
        for index, block in enumerate(blocks)
        if any(span.name == _RUN for span in block.spans)
    ]
    apart = set(runs[:-1][:warmup])
    early: dict[_Key, list[Span]] = defaultdict(list)
    measured: dict[_Key, list[Span]] = defaultdict(list)
    for index, block in enumerate(blocks):
        group = early if index in apart else measured
        for span in block.spans:
            group[span.name, span.instruction].append(span)
    if not measured:
        raise BuildctlError(
            f"{name} holds no profiling events",
            remedy="build the runtime with EXECUTORCH_ENABLE_EVENT_TRACER=ON",
        )
    found = [_event(early.get(key, []), spans) for key, spans in measured.items()]
    return _with_shares(_with_opaque_calls(found))


def _event(early: list[Span], measured: list[Span]) -> Event:
    first = measured[0]
    if first.delegated and (unit := _QNN_UNIT.search(first.name)):
        return summarize(
            first.name[: unit.start()],
            "operator" if _QNN_OPERATOR in first.name else "counter",
            [span.length for span in measured],
            warmup=[span.length for span in early],
            unit=unit[1],
            instruction=first.instruction,
        )
    kind = _KINDS.get(first.name, "operator")
    return summarize(
        first.name,
        kind,
        [span.length / 1000 for span in measured],
        warmup=[span.length / 1000 for span in early],
        kleidiai=first.delegated and bool(_KLEIDIAI.search(first.name)),
        instruction=None if kind in ("run", "load") else first.instruction,
        starts=[span.start / 1000 for span in early + measured],
    )


def _with_opaque_calls(found: list[Event]) -> list[Event]:
    """A call with no timed operator inside is all that is known of that work, so it counts as an operator."""
    explained = {
        event.instruction
        for event in found
        if event.kind == "operator" and event.unit == MICROSECONDS
    }
    return [
        replace(event, kind="operator")
        if event.kind == "call" and event.instruction not in explained
        else event
        for event in found
    ]


def _with_shares(found: list[Event]) -> list[Event]:
    # Weighted by the number of samples, since a loop calls an operator many times in a run, and a branch seldom.
    whole: dict[str, float] = defaultdict(float)
    for event in found:
        if event.kind == ("run" if event.unit == MICROSECONDS else "operator"):
            whole[event.unit] += event.median * len(event.samples)
    return [
        replace(
            event, share=round(min(event.median * len(event.samples) / whole[event.unit], 1), 6)
        )
        if event.kind == "operator" and whole[event.unit]
        else event
        for event in found
    ]
