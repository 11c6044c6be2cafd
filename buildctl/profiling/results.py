"""What profiling gives, whatever the runtime."""

from collections.abc import Sequence
from statistics import median
from typing import Literal

from buildctl.core.documents import Record

Kind = Literal["run", "operator", "call", "counter", "load"]
"""A whole run; work within it; a wrapper round operators; a figure of the backend's; loading the model."""
MICROSECONDS = "us"


class Event(Record, frozen=True, kw_only=True):
    name: str
    kind: Kind
    unit: str
    """`us` for every time; a backend may also report `cycles`, `count` or `bytes`."""
    median: float
    spread: float
    """Half of the samples lie within this of the median."""
    kleidiai: bool
    samples: list[float]
    warmup: list[float] = []
    """The samples of the first runs, which count in nothing."""
    share: float | None = None
    """For an operator, its part of a run's time, or of all operators' cycles."""
    instruction: int | None = None
    """Its place in the model, which tells operators of one name apart."""
    starts: list[float] = []
    """When each warm-up and then each sample began, in µs on the device's clock, where the runtime says."""


class Profile(Record, frozen=True, kw_only=True):
    model: str
    device: str
    """Empty for a dump that was made elsewhere, which does not say."""
    emulated: bool | None = None
    bundle: str = ""
    events: list[Event]

    @property
    def where(self) -> str:
        return f"{self.device} (emulated)" if self.emulated else self.device

    @property
    def run(self) -> Event | None:
        return next((event for event in self.events if event.kind == "run"), None)

    @property
    def load(self) -> Event | None:
        """The outermost of the events that load the model."""
        return max(
            (event for event in self.events if event.kind == "load"),
            key=lambda e: e.median,
            default=None,
        )

    @property
    def kleidiai_share(self) -> float:
        return min(sum(event.share or 0 for event in self.events if event.kleidiai), 1)


def summarize(
    name: str,
    kind: Kind,
    samples: Sequence[float],
    *,
    warmup: Sequence[float] = (),
    unit: str = MICROSECONDS,
    kleidiai: bool = False,
    instruction: int | None = None,
    starts: Sequence[float] = (),
) -> Event:
    middle = median(samples)
    return Event(
        name=name,
        kind=kind,
        unit=unit,
        median=round(middle, 4),
        spread=round(median([abs(sample - middle) for sample in samples]), 4),
        kleidiai=kleidiai,
        samples=list(samples),
        warmup=list(warmup),
        instruction=instruction,
        starts=list(starts),
    )
