"""Profiles as one HTML page, which needs no script and no other file."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from buildctl.profiling import wording
from buildctl.profiling.executorch import names
from buildctl.profiling.reports import layout, summary
from buildctl.profiling.results import Event, ModelProfile

MAX_ROWS = 500
_MAX_BARS = 100


@dataclass(frozen=True)
class _Bar:
    """One run in the chart of all runs, or the slowest of several if there are many."""

    value: float
    height: float
    warmup: bool


def as_html(profiles: Sequence[ModelProfile]) -> bytes:
    """Return the page."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        amount=wording.amount,
        figure=wording.figure,
        counted=wording.counted,
        spread=wording.spread,
        kernel=names.kernel,
        operator=names.operator,
        answers=summary.answers,
        percent="{:.1%}".format,
        run_chart=_run_chart,
        other_share=_other_share,
    )
    page = environment.get_template("page.html").render(
        profiles=profiles,
        models=list(dict.fromkeys(profile.model for profile in profiles)),
        targets=layout.targets(profiles),
        sections=layout.sections(profiles),
        caveats=summary.caveats(profiles),
        max_rows=MAX_ROWS,
        max_types=summary.MAX_TYPES,
    )
    return page.encode(errors="replace")


def _run_chart(run: Event) -> list[_Bar]:
    """Return the bars. The scale ends at twice the median, or a slow run would flatten the rest."""
    scale = 2 * run.median or 1
    bars = [_Bar(value, min(value / scale, 1), True) for value in run.warmup[:_MAX_BARS]]
    runs_per_bar = math.ceil(len(run.samples) / _MAX_BARS)
    for start in range(0, len(run.samples), runs_per_bar):
        slowest = max(run.samples[start : start + runs_per_bar])
        bars.append(_Bar(slowest, min(slowest / scale, 1), False))
    return bars


def _other_share(profile: ModelProfile, unit: str) -> float:
    """Return the part of a run that is spent in operators other than KleidiAI's."""
    in_operators = sum(event.share or 0 for event in profile.operators if event.unit == unit)
    return max(min(in_operators, 1) - profile.kleidiai_share, 0)
