"""What profiling gives, whatever the runtime. `profile --json` prints these records."""

from collections.abc import Sequence
from statistics import median
from typing import Literal

from msgspec import field

from buildctl.core.accuracy import Accuracy
from buildctl.core.documents import Record

Kind = Literal["run", "operator", "call", "counter", "load"]
"""A whole run, work within it, a wrapper round operators, a backend's own figure, or loading."""

MICROSECONDS = "us"
INSTRUCTIONS = "instructions"
CYCLES = "cycles"


class Event(Record, frozen=True, kw_only=True):
    """One thing that was measured, with its value in every run."""

    name: str
    kind: Kind
    unit: str
    """This is `us` or `instructions`. A backend may also report `cycles`, `count` or `bytes`."""
    median: float
    spread: float
    """Half of the samples lie within this of the median."""
    kleidiai: bool
    samples: list[float]
    warmup: list[float] = []
    """These are the values of the first runs, which count in no statistic."""
    share: float | None = None
    """An operator's part of a whole run, or of all operators' cycles."""
    instruction: int | None = None
    """Its place in the model, which tells operators of one name apart."""
    starts: list[float] = []
    """When each warm-up and then each sample began on the device's clock, if the runtime says."""
    module: str = ""
    """The path of the PyTorch module that the operator came from."""
    shapes: str = ""
    """The shapes of the operator's main input and of its output."""


class Memory(Record, frozen=True, omit_defaults=False):
    """The bytes that a model takes. A figure that is not known is None."""

    planned: int | None = None
    """The memory that was set aside for the model's tensors when it was exported."""
    peak: int | None = None
    """The most memory that the runner had resident."""


class OperatorGroup(Record, frozen=True, kw_only=True):
    """Operators that have something in common, and what they cost together."""

    name: str
    count: int
    total: float
    unit: str
    share: float


class KleidiMiss(Record, frozen=True, kw_only=True):
    """The layers that miss KleidiAI for one reason."""

    reason: str
    layers: list[str]
    share: float


class KleidiUse(Record, frozen=True, kw_only=True):
    """How many of the layers that could run on KleidiAI do."""

    eligible: int
    served: int
    misses: list[KleidiMiss]


class Findings(Record, frozen=True, kw_only=True):
    """What the events of a profile add up to."""

    operator_types: list[OperatorGroup]
    delegate_calls: int
    outside_delegate: OperatorGroup
    kleidiai: KleidiUse | None
    """This is None unless the device is an Arm one and the recipe says what is eligible."""


class BaselineCheck(Record, frozen=True, kw_only=True):
    """How a profile differs from an earlier one, in sentences."""

    regressions: list[str]
    changes: list[str]


class ModelProfile(Record, frozen=True, kw_only=True, omit_defaults=False):
    """All that is known of one model, run with one bundle on one device."""

    model: str
    device: str
    """This is empty for a dump that was made elsewhere, which does not say."""
    emulated: bool | None = None
    bundle: str = ""
    method: str = ""
    events: list[Event]
    memory: Memory = field(default_factory=Memory)
    outputs: list[Accuracy] = []
    findings: Findings | None = None
    baseline: BaselineCheck | None = None

    @property
    def where(self) -> str:
        """The device, marked if it is emulated."""
        return f"{self.device} (emulated)" if self.emulated else self.device

    @property
    def run(self) -> Event | None:
        """The event of the whole run."""
        return next((event for event in self.events if event.kind == "run"), None)

    @property
    def load(self) -> Event | None:
        """The outermost of the events that load the model."""
        loads = [event for event in self.events if event.kind == "load"]
        return max(loads, key=lambda event: event.median, default=None)

    @property
    def operators(self) -> list[Event]:
        """The operators, in the order in which they first ran."""
        return [event for event in self.events if event.kind == "operator"]

    @property
    def kleidiai_share(self) -> float:
        """The part of a run that is spent in KleidiAI."""
        return min(sum(event.share or 0 for event in self.events if event.kleidiai), 1)

    @property
    def has_emulated_times(self) -> bool:
        """Whether the run was timed on an emulator, so that its time says nothing of hardware."""
        return bool(self.emulated and self.run and self.run.unit == MICROSECONDS)

    @property
    def failures(self) -> list[str]:
        """A sentence for each wrong output and each regression."""
        found = []
        for index, output in enumerate(self.outputs):
            if output.failure:
                found.append(f"output {index} {output.failure}")
        if self.baseline:
            found += self.baseline.regressions
        return found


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
    """Make an event from its values, with their median and spread."""
    if unit == INSTRUCTIONS:
        # Counts come by way of a clock, in floating point.
        samples = [round(sample) for sample in samples]
        warmup = [round(sample) for sample in warmup]
    middle = median(samples)
    deviations = [abs(sample - middle) for sample in samples]
    return Event(
        name=name,
        kind=kind,
        unit=unit,
        median=round(middle, 4),
        spread=round(median(deviations), 4),
        kleidiai=kleidiai,
        samples=list(samples),
        warmup=list(warmup),
        instruction=instruction,
        starts=list(starts),
    )
