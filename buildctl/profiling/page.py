"""Profiles as one HTML page, which needs no script and no other file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from buildctl.profiling import comparison
from buildctl.profiling.results import MICROSECONDS, Event, Profile

MAX_ROWS = 500
_MAX_COLUMNS = 100


@dataclass(frozen=True)
class _Column:
    """One run in the chart of all runs, or the slowest of several if there are many."""

    value: float
    height: float
    warmup: bool


def as_html(profiles: Sequence[Profile]) -> bytes:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        amount=comparison.amount,
        kernel=comparison.kernel,
        operator=comparison.operator,
        spread=comparison.spread,
        percent="{:.1%}".format,
        run_chart=_run_chart,
        other_share=_other_share,
    )
    page = environment.get_template("page.html").render(
        profiles=profiles,
        models=list(dict.fromkeys(profile.model for profile in profiles)),
        targets=comparison.targets(profiles),
        sections=comparison.sections(profiles),
        emulated=comparison.EMULATED,
        max_rows=MAX_ROWS,
    )
    return page.encode(errors="replace")


def _run_chart(run: Event) -> list[_Column]:
    """The scale ends at twice the median, or a slow first run would flatten the rest."""
    step = -(-len(run.samples) // _MAX_COLUMNS)
    values = [(value, True) for value in run.warmup[:_MAX_COLUMNS]]
    values += [
        (max(run.samples[start : start + step]), False)
        for start in range(0, len(run.samples), step)
    ]
    return [
        _Column(value, min(value / (2 * run.median or 1), 1), warmup) for value, warmup in values
    ]


def _other_share(profile: Profile) -> float:
    timed = sum(event.share or 0 for event in profile.events if event.unit == MICROSECONDS)
    return max(min(timed, 1) - profile.kleidiai_share, 0)
