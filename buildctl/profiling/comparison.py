"""Profiles laid side by side, with the same operator of each in one row. The terminal and the page both draw this."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from buildctl.profiling.results import MICROSECONDS, Event, Profile

EMULATED = "Times from an emulator show which kernels run, not how fast the real chip is."
# XNNPACK's "Fully Connected (NC, QD8, F32, QC8W) GEMM #1": an operator, the kernel chosen for it, and a count.
_KERNEL = re.compile(r"([^(]*) \(([^)]*)\)([^#]*) #\d+")

_Place = tuple[str, str, int | None, str, int]


@dataclass(frozen=True)
class Cell:
    column: int
    """The index of its profile in the section."""
    event: Event


@dataclass(frozen=True)
class Row:
    cells: list[Cell]

    @property
    def share(self) -> float:
        return max(cell.event.share or 0 for cell in self.cells)


@dataclass(frozen=True)
class Section:
    title: str
    profiles: list[Profile]
    labels: list[str]
    """For each profile, what tells it from the others."""
    tables: dict[str, list[Row]]
    """By heading: the operators in each unit, the largest share first, and then the backend's counters."""

    @cached_property
    def kernel_changes(self) -> list[Row]:
        """The operators for which the profiles ran different kernels, each kind of change once."""
        changes: dict[object, Row] = {}
        for row in self.tables.get("operator", []) if len(self.profiles) > 1 else []:
            kernels = [kernel(cell.event) for cell in row.cells]
            if len(set(kernels)) > 1:
                changes.setdefault((operator(row.cells[0].event), *kernels), row)
        return list(changes.values())

    def speedup(self, column: int) -> float | None:
        """Of a run against the first profile's. Emulated times have no ratio that means anything."""
        first, other = self.profiles[0], self.profiles[column]
        if (
            column
            and first.run
            and other.run
            and other.run.median
            and not (first.emulated or other.emulated)
        ):
            return first.run.median / other.run.median
        return None


def sections(profiles: Sequence[Profile]) -> list[Section]:
    """One for each model. On a single device, models that have the same operators share one."""
    placed = [(profile, _places(profile)) for profile in profiles]
    one_target = len(targets(profiles)) == 1
    groups: dict[object, list[tuple[Profile, dict[_Place, Event]]]] = defaultdict(list)
    for profile, places in placed:
        groups[tuple(places) if one_target else profile.model].append((profile, places))
    return [_section(group) for group in groups.values()]


def targets(profiles: Sequence[Profile]) -> dict[str, dict[str, Profile]]:
    """For each device and bundle, its profiles by model."""
    several = len({profile.bundle for profile in profiles}) > 1
    found: dict[str, dict[str, Profile]] = defaultdict(dict)
    for profile in profiles:
        found[f"{profile.device}, {profile.bundle}" if several else profile.device][
            profile.model
        ] = profile
    return found


def operator(event: Event) -> str:
    match = _KERNEL.fullmatch(event.name)
    return match[1] if match else event.name


def kernel(event: Event) -> str:
    match = _KERNEL.fullmatch(event.name)
    return match[2] + match[3] if match else ""


def amount(value: float, unit: str) -> str:
    """Times stay in µs whatever their size, so that a column can be read without converting."""
    if unit != MICROSECONDS:
        return f"{value:,.0f}" if unit == "count" else f"{value:,.0f} {unit}"
    return f"{value:,.{0 if value >= 100 or not value else 1 if value >= 10 else 2}f} µs"


def spread(event: Event) -> str:
    return f"±{event.spread / event.median:.1%}" if len(event.samples) > 1 and event.median else ""


def _places(profile: Profile) -> dict[_Place, Event]:
    """Where each event stands in the model, in terms that do not depend on the kernel that a CPU chose."""
    seen: Counter[tuple[int | None, str]] = Counter()
    places: dict[_Place, Event] = {}
    for event in profile.events:
        if event.kind in ("operator", "counter"):
            key = event.instruction, operator(event)
            seen[key] += 1
            places[event.kind, event.unit, *key, seen[key]] = event
    return places


def _section(group: list[tuple[Profile, dict[_Place, Event]]]) -> Section:
    profiles = [profile for profile, _ in group]
    rows: dict[_Place, list[Cell]] = defaultdict(list)
    for column, (_, places) in enumerate(group):
        for place, event in places.items():
            rows[place].append(Cell(column, event))
    operators: dict[str, list[Row]] = defaultdict(list)
    counters = []
    for (kind, unit, *_), cells in rows.items():
        if kind == "counter":
            counters.append(Row(cells))
        else:
            operators["operator" if unit == MICROSECONDS else f"operator, in {unit}"].append(
                Row(cells)
            )
    tables = {
        heading: sorted(operators[heading], key=lambda row: -row.share)
        for heading in sorted(operators)
    }

    models = list(dict.fromkeys(profile.model for profile in profiles))
    names = [(profile.model, profile.device, profile.bundle) for profile in profiles]
    telling = [part for part in range(3) if len({name[part] for name in names}) > 1] or [1]
    labels = [", ".join(name[part] for part in telling) for name in names]
    return Section(
        ", ".join(models), profiles, labels, tables | ({"counter": counters} if counters else {})
    )
