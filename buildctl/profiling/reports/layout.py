"""Profiles laid side by side, with the same operator of each in one row.

The terminal and the page both draw this.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from buildctl.profiling.executorch import names
from buildctl.profiling.results import MICROSECONDS, Event, ModelProfile


class _Place(NamedTuple):
    """Where an event stands in the model, in terms that do not depend on the kernel that ran."""

    kind: str
    unit: str
    instruction: int | None
    operator: str
    occurrence: int


_PlacedProfile = tuple[ModelProfile, dict[_Place, Event]]


@dataclass(frozen=True)
class Cell:
    """An event, and the index of its profile in the section."""

    column: int
    event: Event


@dataclass(frozen=True)
class Row:
    """One operator or counter, as each profile that has it measured it."""

    cells: list[Cell]

    @property
    def share(self) -> float:
        """The largest share that it has in any profile."""
        return max(cell.event.share or 0 for cell in self.cells)

    def origin_after(self, cell: Cell) -> str:
        """Return a cell's module and shapes, unless the next cell has the same and shows them."""
        origins = [f"{each.event.module}  {each.event.shapes}".strip() for each in self.cells]
        position = self.cells.index(cell)
        if origins[position] in origins[position + 1 : position + 2]:
            return ""
        return origins[position]


@dataclass(frozen=True)
class ReportSection:
    """Profiles that are shown together."""

    title: str
    profiles: list[ModelProfile]
    labels: list[str]
    """For each profile, this is what tells it from the others."""
    tables: dict[str, list[Row]]
    """By heading, these are the operators in each unit, largest first, and then the counters."""

    @cached_property
    def kernel_changes(self) -> list[Row]:
        """The operators for which the profiles ran different kernels, each kind of change once."""
        changes: dict[object, Row] = {}
        for rows in self.tables.values():
            for row in rows:
                kernels = [names.kernel(cell.event.name) for cell in row.cells]
                if len(set(kernels)) > 1:
                    changes.setdefault((names.operator(row.cells[0].event.name), *kernels), row)
        return list(changes.values())

    def ratio(self, column: int) -> str:
        """Compare a profile's whole run with the first one's, if the ratio means anything."""
        first, other = self.profiles[0], self.profiles[column]
        if not (column and first.run and other.run and first.run.median and other.run.median):
            return ""
        if first.run.unit != other.run.unit or first.has_emulated_times or other.has_emulated_times:
            return ""
        if first.run.unit == MICROSECONDS:
            return f"{first.run.median / other.run.median:.2f}× the speed"
        return f"{other.run.median / first.run.median:.2f}× the count"


def sections(profiles: Sequence[ModelProfile]) -> list[ReportSection]:
    """Make a section for each model. On one device, models with the same operators share one."""
    one_target = len(targets(profiles)) == 1
    groups: dict[object, list[_PlacedProfile]] = defaultdict(list)
    for profile in profiles:
        places = _places(profile)
        key = tuple(places) if one_target else profile.model
        groups[key].append((profile, places))
    return [_section(group) for group in groups.values()]


def targets(profiles: Sequence[ModelProfile]) -> dict[str, dict[str, ModelProfile]]:
    """Return, for each device and bundle, its profiles by model."""
    several_bundles = len({profile.bundle for profile in profiles}) > 1
    found: dict[str, dict[str, ModelProfile]] = defaultdict(dict)
    for profile in profiles:
        target = profile.device
        if several_bundles:
            target += f", {profile.bundle}"
        found[target][profile.model] = profile
    return found


def _places(profile: ModelProfile) -> dict[_Place, Event]:
    seen: Counter[tuple[int | None, str]] = Counter()
    places = {}
    for event in profile.events:
        if event.kind in ("operator", "counter"):
            key = event.instruction, names.operator(event.name)
            seen[key] += 1
            places[_Place(event.kind, event.unit, *key, seen[key])] = event
    return places


def _section(group: list[_PlacedProfile]) -> ReportSection:
    cells: dict[_Place, list[Cell]] = defaultdict(list)
    for column, (_, places) in enumerate(group):
        for place, event in places.items():
            cells[place].append(Cell(column, event))

    tables: dict[str, list[Row]] = defaultdict(list)
    # Operators come before counters, and an accelerator's cycles before the time of its call.
    for place in sorted(cells, key=lambda place: (place.kind == "counter", place.unit)):
        heading = place.kind
        if place.kind == "operator" and place.unit != MICROSECONDS:
            heading = f"operator, in {place.unit}"
        tables[heading].append(Row(cells[place]))
    for rows in tables.values():
        rows.sort(key=lambda row: -row.share)

    profiles = [profile for profile, _ in group]
    models = dict.fromkeys(profile.model for profile in profiles)
    return ReportSection(", ".join(models), profiles, _labels(profiles), dict(tables))


def _labels(profiles: list[ModelProfile]) -> list[str]:
    """Name each profile by the parts in which the profiles differ, or else by its device."""
    telling = []
    for part in ("model", "device", "bundle"):
        if len({getattr(profile, part) for profile in profiles}) > 1:
            telling.append(part)
    parts = telling or ["device"]
    return [", ".join(getattr(profile, part) for part in parts) for profile in profiles]
