"""Compares a profile with an earlier one, and decides what is a regression."""

from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from pathlib import Path

import msgspec

from buildctl.core.errors import UsageError
from buildctl.core.units import format_size
from buildctl.profiling import findings
from buildctl.profiling.executorch import names
from buildctl.profiling.results import (
    MICROSECONDS,
    BaselineCheck,
    Event,
    ModelProfile,
)
from buildctl.profiling.wording import amount, counted, listed

COUNT_THRESHOLD = 0.5
"""By this many percent a count may grow."""
TIME_THRESHOLD = 10.0
"""By this many percent a time may grow, beyond the noise."""

_SPREADS_OF_NOISE = 3
_CLOCK_NOISE = 1.0
# How many bytes of a program are resident depends a little on what the kernel has cached.
_PAGING_NOISE = 2_000_000
_MAX_LISTED = 5
_RECORD_AGAIN = "record it with `buildctl profile ... --json > FILE`"


class _Document(msgspec.Struct):
    """What `profile --json` prints."""

    profiles: list[ModelProfile]


def read(path: Path) -> list[ModelProfile]:
    """Read the profiles in an earlier `profile --json`."""
    content = path.read_bytes()
    if not content:
        raise UsageError(
            f"the baseline {path} is empty",
            remedy="a shell empties the file after `>` first, so send --json to another file",
        )
    try:
        profiles = msgspec.json.decode(content, type=_Document).profiles
    except (ValueError, RecursionError) as cause:
        raise UsageError(f"{path} is not a baseline: {cause}", remedy=_RECORD_AGAIN) from cause
    if not all(profile.run and profile.run.samples for profile in profiles):
        raise UsageError(f"{path} has a profile without a whole run", remedy=_RECORD_AGAIN)
    return profiles


def counterpart(
    baseline: Sequence[ModelProfile], model: str, device: str, bundle: str, *, only_model: bool
) -> ModelProfile:
    """Return the earlier profile of a model on a device.

    Where both calls have only one model, its name may differ. So may the bundle's.
    """
    candidates = [profile for profile in baseline if profile.device == device]
    if not only_model or len({profile.model for profile in baseline}) > 1:
        candidates = [profile for profile in candidates if profile.model == model]
    if len(candidates) > 1:
        candidates = [profile for profile in candidates if profile.bundle == bundle]
    if len(candidates) == 1:
        return candidates[0]
    known = [f"{each.model} on {each.device or 'no device'}" for each in baseline]
    raise UsageError(
        f"the baseline has no profile to compare with {model} on {device or 'no device'}",
        detail=f"it has: {', '.join(known) or 'none'}",
        remedy=f"{_RECORD_AGAIN}, with the same models, devices and bundles",
    )


def check(
    old: ModelProfile, attempts: Sequence[ModelProfile], threshold: float | None
) -> BaselineCheck:
    """Compare the last of the attempts with the baseline. The others can only clear its time."""
    new = attempts[-1]
    regressions = _lost_kleidiai(old, new) + _left_delegate(old, new)
    changes = _cost_changes(old, new) + _other_changes(old, new)
    if costs_more(old, attempts, threshold):
        regressions.insert(0, changes.pop(0))
    return BaselineCheck(regressions=regressions, changes=changes)


def costs_more(
    old: ModelProfile, attempts: Sequence[ModelProfile], threshold: float | None
) -> bool:
    """Return whether a run has grown by more than `threshold` percent, and more than the noise."""
    before = _cost(old)
    costs = [_cost(attempt) for attempt in attempts]
    if before.unit != costs[0].unit or old.has_emulated_times != attempts[0].has_emulated_times:
        raise UsageError(
            f"the baseline of {old.model} was not measured as this profile is, in {costs[0].unit}",
            remedy=_RECORD_AGAIN,
        )
    if before.unit != MICROSECONDS:
        percent = COUNT_THRESHOLD if threshold is None else threshold
        return costs[-1].median > before.median * (1 + percent / 100)
    if old.has_emulated_times:
        return False
    # A disturbance only ever adds time, so the fastest run of any attempt is the one to judge.
    noise = _SPREADS_OF_NOISE * before.spread + _CLOCK_NOISE
    fastest = min(min(cost.samples) for cost in costs)
    percent = TIME_THRESHOLD if threshold is None else threshold
    return fastest > before.median * (1 + percent / 100) + noise


def _cost(profile: ModelProfile) -> Event:
    if profile.run is None:
        raise UsageError(f"{profile.model} has no whole run to compare with the baseline")
    return profile.run


def _cost_changes(old: ModelProfile, new: ModelProfile) -> list[str]:
    """Describe the whole run first, and then the operator types that changed most."""
    if new.has_emulated_times:
        return ["the cost is not compared, since an emulator's times and cycles vary"]
    before, after = _cost(old), _cost(new)
    if before.median == after.median:
        changes = [f"a run takes {amount(after.median, after.unit)}, as before"]
    else:
        changes = [f"a run {_growth(before.median, after.median, after.unit)}"]
    if after.unit == MICROSECONDS:
        least = before.median * TIME_THRESHOLD / 100 + _SPREADS_OF_NOISE * before.spread
    else:
        least = before.median * COUNT_THRESHOLD / 1000
    old_totals, new_totals = _totals_by_type(old), _totals_by_type(new)
    sizes = {name: abs(new_totals[name] - old_totals[name]) for name in old_totals | new_totals}
    for name, size in Counter(sizes).most_common(_MAX_LISTED):
        if size > least:
            changes.append(f"{name} {_growth(old_totals[name], new_totals[name], after.unit)}")
    return changes


def _totals_by_type(profile: ModelProfile) -> Counter[str]:
    found = findings.find(profile)
    if not found:
        return Counter()
    groups = found.operator_types
    unit = _cost(profile).unit
    return Counter({group.name: round(group.total) for group in groups if group.unit == unit})


def _growth(before: float, after: float, unit: str) -> str:
    text = f"went from {amount(before, unit)} to {amount(after, unit)}"
    if before:
        text += f" ({after / before - 1:+.2%})"
    return text


def _other_changes(old: ModelProfile, new: ModelProfile) -> list[str]:
    changes = []
    if old.method and old.method != new.method:
        changes.append(f"the method was {old.method}, and is now {new.method}")
    counts = {
        "layers on KleidiAI": (_count_on_kleidiai(old), _count_on_kleidiai(new)),
        "operators outside the delegate": (
            _types_outside(old).total(),
            _types_outside(new).total(),
        ),
    }
    for name, (count_before, count_after) in counts.items():
        if count_before != count_after:
            changes.append(f"{name} went from {count_before} to {count_after}")
    sizes = [
        ("planned", old.memory.planned, new.memory.planned, 0),
        ("peak", old.memory.peak, new.memory.peak, _PAGING_NOISE),
    ]
    for name, before, after, noise in sizes:
        if before and after and abs(after - before) > noise:
            changes.append(f"{name} memory went from {format_size(before)} to {format_size(after)}")
    for index, (was, now) in enumerate(zip(old.outputs, new.outputs, strict=False)):
        if str(was) and str(was) != str(now):
            changes.append(f"output {index} had {was}")
    return changes


def _layers(profile: ModelProfile) -> list[Event]:
    return [event for event in profile.operators if names.is_layer(event.name)]


def _count_on_kleidiai(profile: ModelProfile) -> int:
    return sum(layer.kleidiai for layer in _layers(profile))


def _types_outside(profile: ModelProfile) -> Counter[str]:
    return Counter(names.operator(event.name) for event in findings.outside_delegate(profile))


def _lost_kleidiai(old: ModelProfile, new: ModelProfile) -> list[str]:
    lost = []
    for before, after in _paired(_layers(old), _layers(new)):
        if before.kleidiai and not after.kleidiai:
            lost.append(after.module or findings.label(after))
    if not lost:
        return []
    return [f"{counted(len(lost), 'layer')} lost KleidiAI: {listed(lost)}"]


def _paired(old: list[Event], new: list[Event]) -> list[tuple[Event, Event]]:
    """Pair each layer with its earlier self, though layers may have been added or removed."""
    if len(old) == len(new):
        return list(zip(old, new, strict=True))
    # The layers that kept their kernel are lined up first. Those between them have changed.
    old_kernels = [names.kernel(layer.name) for layer in old]
    new_kernels = [names.kernel(layer.name) for layer in new]
    matcher = SequenceMatcher(None, old_kernels, new_kernels, autojunk=False)
    pairs: list[tuple[Event, Event]] = []
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        pairs += zip(old[old_start:old_end], new[new_start:new_end], strict=False)
    return pairs


def _left_delegate(old: ModelProfile, new: ModelProfile) -> list[str]:
    before, after = _types_outside(old), _types_outside(new)
    was_delegated = before.total() < len(old.operators)
    added = after - before
    # Trading operators outside the delegate for fewer others is no loss, unless a layer left too.
    grew = after.total() > before.total() or len(_layers(new)) < len(_layers(old))
    if not (was_delegated and added and grew):
        return []
    more = counted(added.total(), "more operator")
    return [f"{more} outside the delegate: {listed(list(added))}"]
