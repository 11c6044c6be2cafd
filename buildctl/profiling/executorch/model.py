"""An ExecuTorch model to profile: the checks before it runs, and the reading of what it leaves."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from buildctl.core import accuracy, tensors
from buildctl.core.accuracy import Accuracy, Tolerance
from buildctl.core.errors import BuildctlError, UsageError
from buildctl.core.events import Reporter
from buildctl.core.tensors import Tensor
from buildctl.profiling import counting, findings, job
from buildctl.profiling.executorch import etdump, etrecord, events, origins, program
from buildctl.profiling.executorch.program import TensorType
from buildctl.profiling.job import ProfileJob
from buildctl.profiling.results import INSTRUCTIONS, Memory, ModelProfile
from buildctl.profiling.wording import counted, printable
from buildctl.recipe.profile import Profile

DEFAULT_MIN_SNR = 20.0
"""With no tolerance given, the error of a real-valued output may be a tenth of its size."""

_HOW_TO_GET = {
    "QnnBackend": "build executorch with `--arch x86_64 -o qnn=true` to emulate the NPU, "
    "or executorch-qnn for a phone",
    "XnnpackBackend": "use the bundle of the recipe executorch",
}


class _RunnerReport(msgspec.Struct):
    """What a runner may write to `$(report)`."""

    peak: int | None = None
    features: list[str] = []


class ExecutorchModel:
    """A model file, with what is known of it and expected of it."""

    def __init__(
        self,
        path: Path,
        *,
        method: str | None,
        record: Path | None,
        expected: Sequence[Path],
        tolerance: Tolerance,
    ) -> None:
        self.path = path
        self.method = program.read_method(path, method)
        self.expected = expected
        self.tolerance = tolerance
        self.method_name = method or ""
        self.planned_bytes = None
        self.backends = []
        if self.method:
            self.method_name = self.method.name
            self.planned_bytes = self.method.planned_bytes
            self.backends = self.method.backends
        self.modules = None
        if record:
            self.modules = etrecord.read(record, self.method_name)
            self._require_own_record(record)

    def check(self, task: ProfileJob, settings: Profile, bundle: str, reporter: Reporter) -> None:
        """Raise an error for whatever would keep the bundle's runner from doing the job."""
        job.require_options(task, settings.run)
        if not self.method:
            return
        for backend in self.backends:
            if settings.backends and backend not in settings.backends:
                have = " and ".join(settings.backends)
                raise UsageError(
                    f"{self.path} was lowered for {backend}, but {bundle} has only {have}",
                    remedy=_HOW_TO_GET.get(backend, f"export it for {have}"),
                )
        keeps_npy = job.uses(settings.run, "npy-inputs")
        for path, index, wanted in self._pair("--input", task.inputs, self.method.inputs):
            self._check_input(path, index, wanted, keeps_npy, reporter)
        for path, index, wanted in self._pair("--expect", self.expected, self.method.outputs):
            given = tensors.read(path)
            # The right values may have another type, and a raw file is judged by the real output.
            if not (wanted.dynamic and given.shape is None) and wanted.shape_of(given) is None:
                raise self._misfit(path, given, f"output {index}", wanted)
        if self.method.others and not task.method:
            others = ", ".join(self.method.others)
            chosen = f"profiling the method {self.method.name} of {self.path}"
            reporter.note(printable(f"{chosen}; --method chooses another: {others}"))

    def has_test_case(self, task: ProfileJob) -> bool:
        """Return whether the model is a bundled program that runs on its own test case."""
        return bool(self.method and self.method.expected and not task.inputs)

    def is_emulated(self, settings: Profile) -> bool:
        """Return whether the model needs a backend whose hardware the bundle only emulates."""
        return any(backend in settings.emulated_backends for backend in self.backends)

    def complete(
        self, profile: ModelProfile, task: ProfileJob, folder: Path, settings: Profile
    ) -> ModelProfile:
        """Fill in a profile from the files that the runner wrote in the folder."""
        name = f"the ETDump of {self.path.name} on {profile.device}"
        blocks = etdump.parse((folder / job.ETDUMP).read_bytes(), name)
        found = events.from_blocks(blocks, task.warmup, name, task.unit)
        report = _read_report(folder, task)
        profile = msgspec.structs.replace(
            profile,
            emulated=profile.emulated or self.is_emulated(settings),
            method=self.method_name,
            events=origins.annotate(found, self.method, self.modules),
            memory=Memory(self.planned_bytes, report.peak),
            outputs=self._judge_outputs(folder) if task.wants_outputs else [],
        )
        conclusions = findings.find(profile, settings.kleidiai, report.features)
        return msgspec.structs.replace(profile, findings=conclusions)

    def _require_own_record(self, record: Path) -> None:
        if not (self.method and self.modules):
            return
        has_kernels = self.method.kernels.keys() <= self.modules.by_instruction.keys()
        has_delegates = self.method.delegates.keys() <= self.modules.delegate_calls
        if not (has_kernels and has_delegates):
            raise UsageError(
                f"{record} is not the ETRecord of {self.path}",
                remedy="save both in one export",
            )

    def _pair(
        self, option: str, paths: Sequence[Path], wanted: dict[int, TensorType]
    ) -> Iterator[tuple[Path, int, TensorType]]:
        """Yield each file with the position and the type of its tensor, if that is a number."""
        if paths and len(paths) != len(wanted):
            raise UsageError(
                f"{option} names {counted(len(paths), 'file')}, "
                f"but {self.path} needs {counted(len(wanted), 'tensor')}",
                detail="\n".join(map(str, wanted.values())),
                remedy=f"give {option} once for each, in this order",
            )
        for path, (index, tensor_type) in zip(paths, wanted.items(), strict=False):
            if tensor_type.dtype:
                yield path, index, tensor_type

    def _check_input(
        self, path: Path, index: int, wanted: TensorType, keeps_npy: bool, reporter: Reporter
    ) -> None:
        given = tensors.read(path, wanted.dtype)
        shape = wanted.shape_of(given)
        if shape is None or given.dtype != wanted.dtype:
            raise self._misfit(path, given, f"input {index}", wanted)
        needs_header = shape != wanted.shape or not (wanted.row_major or given.shape is None)
        if needs_header and not keeps_npy:
            raise UsageError(
                f"this bundle's runner cannot be told the shape and order of {path}",
                remedy=f"give a raw file of {list(wanted.shape)}, as the model has it in memory",
            )
        if given.shape is None and shape != wanted.shape:
            reporter.note(f"taking {path} as {tensors.describe(wanted.dtype, shape)}")

    def _misfit(self, path: Path, given: Tensor, role: str, wanted: TensorType) -> UsageError:
        if given.shape is None:
            found = f"has {len(given.data):,} bytes"
        else:
            found = f"is {tensors.describe(given.dtype, given.shape)}"
        return UsageError(
            f"{path} {found}, but {role} of {self.path} is {wanted}",
            remedy="save such a tensor with numpy.save",
        )

    def _judge_outputs(self, folder: Path) -> list[Accuracy]:
        if not self.method:
            raise UsageError(f"buildctl cannot read {self.path}, so it cannot check its outputs")
        judged = []
        for number, (index, output) in enumerate(self.method.outputs.items()):
            found = _read_output(folder, index, output.dtype or "uint8")
            if self.expected:
                right = tensors.read(self.expected[number], found.dtype)
            elif number < len(self.method.expected):
                right = self.method.expected[number]
            else:
                break
            judged.append(accuracy.compare(found, right, self._tolerance_for(found)))
        return judged

    def _tolerance_for(self, output: Tensor) -> Tolerance:
        if self.tolerance != Tolerance():
            return self.tolerance
        if "int" in output.dtype or output.dtype == "bool":
            return Tolerance(atol=0)
        return Tolerance(min_snr=DEFAULT_MIN_SNR)


def _read_output(folder: Path, index: int, dtype: str) -> Tensor:
    for suffix in ("npy", "bin"):
        path = folder / f"{job.OUTPUTS}-{index}.{suffix}"
        if path.is_file():
            return tensors.read(path, dtype)
    raise BuildctlError(
        f"the runner did not write output {index}",
        remedy=f"given $(outputs), it must write $(outputs)-{index}.bin or $(outputs)-{index}.npy",
    )


def _read_report(folder: Path, task: ProfileJob) -> _RunnerReport:
    report = _RunnerReport()
    if (folder / job.REPORT).is_file():
        try:
            report = msgspec.json.decode((folder / job.REPORT).read_bytes(), type=_RunnerReport)
        except ValueError as cause:
            raise BuildctlError(f"what the runner wrote to $(report) is wrong: {cause}") from cause
    if task.unit == INSTRUCTIONS:
        # The runner's own figure would include qemu.
        report.peak = counting.read_peak(folder)
    return report
