"""Adds up the events of a profile: by operator type, by delegate, and by use of KleidiAI."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from buildctl.profiling.executorch import names
from buildctl.profiling.results import (
    CYCLES,
    Event,
    Findings,
    KleidiMiss,
    KleidiUse,
    ModelProfile,
    OperatorGroup,
)
from buildctl.recipe.profile import KleidiRule


def find(
    profile: ModelProfile, rules: Sequence[KleidiRule] = (), features: Collection[str] = ()
) -> Findings | None:
    """Return the findings for a profile that has operators, on a CPU that has the `features`."""
    if not (profile.run and profile.operators):
        return None
    runs = len(profile.run.samples)
    by_type = defaultdict(list)
    for event in operators_in_cycles(profile) or profile.operators:
        by_type[names.operator(event.name)].append(event)
    types = [_group(name, events, events[0].unit, runs) for name, events in by_type.items()]
    calls = sum(len(event.samples) for event in _delegate_calls(profile))
    return Findings(
        operator_types=sorted(types, key=lambda group: -group.total),
        delegate_calls=round(calls / runs),
        outside_delegate=_group("outside", outside_delegate(profile), profile.run.unit, runs),
        kleidiai=_kleidiai_use(profile, rules, features),
    )


def operators_in_cycles(profile: ModelProfile) -> list[Event]:
    """Return the operators for which an accelerator counted cycles."""
    return [event for event in profile.operators if event.unit == CYCLES]


def outside_delegate(profile: ModelProfile) -> list[Event]:
    """Return the operators that the runtime's own kernels ran."""
    delegated = {event.instruction for event in _delegate_calls(profile)}
    return [event for event in profile.operators if event.instruction not in delegated]


def label(event: Event) -> str:
    """Return an event's name, with its place in the model if that is not the first."""
    if event.instruction:
        return f"{event.name} @{event.instruction}"
    return event.name


def _delegate_calls(profile: ModelProfile) -> list[Event]:
    return [event for event in profile.events if event.name == names.DELEGATE_CALL]


def _group(name: str, events: list[Event], unit: str, runs: int) -> OperatorGroup:
    total = sum(event.median * len(event.samples) for event in events) / runs
    return OperatorGroup(
        name=name, count=len(events), total=round(total, 4), unit=unit, share=_share(events)
    )


def _share(events: list[Event]) -> float:
    return round(min(sum(event.share or 0 for event in events), 1), 6)


def _kleidiai_use(
    profile: ModelProfile, rules: Sequence[KleidiRule], features: Collection[str]
) -> KleidiUse | None:
    if not rules:
        return None
    served = 0
    missed = defaultdict(list)
    for event in profile.operators:
        if event.kleidiai and names.is_layer(event.name):
            served += 1
        elif reason := _reason_for_miss(event, rules, features):
            missed[reason].append(event)
    misses = []
    for reason, events in missed.items():
        events.sort(key=lambda event: -event.median)
        layers = [event.module or label(event) for event in events]
        misses.append(KleidiMiss(reason=reason, layers=layers, share=_share(events)))
    misses.sort(key=lambda miss: -miss.share)
    eligible = served + sum(len(miss.layers) for miss in misses)
    return KleidiUse(eligible=eligible, served=served, misses=misses)


def _reason_for_miss(event: Event, rules: Sequence[KleidiRule], features: Collection[str]) -> str:
    """Return why an operator is not on KleidiAI, or empty text if it never could be."""
    for rule in rules:
        if any(fnmatchcase(event.name, pattern) for pattern in rule.layers):
            if rule.feature in features and rule.otherwise:
                return rule.otherwise
            return rule.reason
    return ""
