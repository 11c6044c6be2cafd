"""The findings of a profile in words. The terminal, the page and Markdown all start with them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from buildctl.core.units import format_size
from buildctl.profiling import findings
from buildctl.profiling.results import CYCLES, INSTRUCTIONS, KleidiUse, ModelProfile
from buildctl.profiling.wording import amount, counted, listed, spread

MAX_TYPES = 6
"""This many operator types are shown with the findings."""

_COUNTS = (
    "Instructions are not cycles: one of SME's does far more work than a plain one, and caches "
    "are not modelled."
)
_EMULATED = "Times and cycles from an emulator show what runs, not how fast the real chip is."


@dataclass(frozen=True)
class Answer:
    """The answer to one question about a model."""

    topic: str
    text: str
    details: list[str] = field(default_factory=list)
    failed: bool = False


def answers(profile: ModelProfile) -> list[Answer]:
    """Return whatever the profile can say of outputs, cost, delegate, KleidiAI and memory."""
    parts = (_outputs, _baseline, _cost, _delegate, _kleidiai, _memory)
    return [answer for part in parts for answer in part(profile)]


def caveats(profiles: Sequence[ModelProfile]) -> list[str]:
    """Return what a reader must know about figures that come from an emulator."""
    notes = []
    if any(profile.run and profile.run.unit == INSTRUCTIONS for profile in profiles):
        notes.append(_COUNTS)
    if any(profile.has_emulated_times for profile in profiles):
        notes.append(_EMULATED)
    return notes


def title(profile: ModelProfile, among: Sequence[ModelProfile]) -> str:
    """Name the model, its method and the device, and the bundle if the profiles have several."""
    text = profile.model
    if profile.method:
        text += f", method {profile.method}"
    if profile.device:
        text += f", on {profile.where}"
    if any(other.bundle != profile.bundle for other in among):
        text += f", with {profile.bundle}"
    return text


def _outputs(profile: ModelProfile) -> Iterator[Answer]:
    for index, output in enumerate(profile.outputs):
        topic = f"Output {index}" if len(profile.outputs) > 1 else "Output"
        if output.failure:
            measures = [str(output)] if str(output) else []
            yield Answer(topic, f"WRONG: it {output.failure}", measures, failed=True)
        else:
            yield Answer(topic, f"right: {output}")


def _baseline(profile: ModelProfile) -> Iterator[Answer]:
    check = profile.baseline
    if check and check.regressions:
        text = f"REGRESSION: {'; '.join(check.regressions)}"
        yield Answer("Baseline", text, check.changes, failed=True)
    elif check:
        yield Answer("Baseline", "no regression", check.changes)


def _cost(profile: ModelProfile) -> Iterator[Answer]:
    run = profile.run
    if not run:
        return
    text = f"{amount(run.median, run.unit)} {spread(run)}".strip() + " a run"
    if profile.has_emulated_times:
        text += " on the emulator"
    cycles = sum(event.median for event in findings.operators_in_cycles(profile))
    if cycles:
        text = f"{amount(cycles, CYCLES)} in operators; {text}"
    yield Answer("Cost", text)


def _delegate(profile: ModelProfile) -> Iterator[Answer]:
    if not profile.findings:
        return
    outside = profile.findings.outside_delegate
    calls = counted(profile.findings.delegate_calls, "call")
    if not profile.findings.delegate_calls:
        yield Answer("Delegate", f"none: {counted(outside.count, 'operator')} outside any")
    elif outside.count:
        operators = counted(outside.count, "operator")
        yield Answer("Delegate", f"{calls}; {operators} outside it, {outside.share:.1%} of a run")
    else:
        yield Answer("Delegate", f"{calls}; nothing runs outside it")


def _kleidiai(profile: ModelProfile) -> Iterator[Answer]:
    if not profile.findings:
        return
    use = profile.findings.kleidiai
    if use and use.eligible:
        text = f"{use.served} of {counted(use.eligible, 'eligible layer')} on KleidiAI"
        yield Answer("KleidiAI", text, list(_misses(use)))
    elif use:
        yield Answer("KleidiAI", "no layer is eligible")


def _misses(use: KleidiUse) -> Iterator[str]:
    for miss in use.misses:
        layers = counted(len(miss.layers), "layer")
        yield f"{layers} without it, {miss.share:.1%} of a run: {miss.reason}"
        yield f"({listed(miss.layers)})"


def _memory(profile: ModelProfile) -> Iterator[Answer]:
    parts = []
    if profile.memory.planned is not None:
        parts.append(f"{format_size(profile.memory.planned)} planned")
    if profile.memory.peak is not None:
        parts.append(f"{format_size(profile.memory.peak)} at the runner's peak")
    if parts:
        yield Answer("Memory", ", ".join(parts))
