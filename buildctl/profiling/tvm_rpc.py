"""Checks and times a compiled TVM model through an RPC server on the device."""

import importlib.util
import math
import time
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from buildctl.core.errors import BuildctlError, MissingError, UsageError
from buildctl.profiling.job import ProfileJob
from buildctl.profiling.results import Event, summarize

ENTRY = "main"
_UPLOADED = "model.so"
_HOW_TO_SAVE = (
    "save them with numpy.savez as input0, input1, ..., and the right results as output0, ...;"
    " see docs/tvm.md"
)
_UNREADABLE = (ValueError, TypeError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error)
_RPC_PREFIX = "RPCError: Error caught from RPC call:"
"""TVM puts this before whatever the device reports."""
_CONNECTION_LOST = ("kShutdown", "Connection reset", "Broken pipe")
"""These are all that TVM says when the server's process is gone."""
_SAME_VERSION = "compile the model with the version of TVM that the bundle was built from"


@dataclass(frozen=True)
class _Cause:
    """A reason why a model does not run, known by a part of TVM's message."""

    sign: str
    remedy: str
    kind: type[BuildctlError] = BuildctlError


_CAUSES = (
    _Cause(
        "load_from_bytes.opencl",
        "the model is for OpenCL, which this bundle lacks: build `tvm-runtime -o opencl=true`",
    ),
    _Cause(
        "load_from_bytes.clml",
        "the model is for CLML, which this bundle lacks: build `tvm-clml`",
    ),
    _Cause(
        "Cannot open libOpenCL",
        "install an OpenCL driver on the device; TVM opens libOpenCL.so, never libOpenCL.so.1,"
        " so add that link too (on Debian, ocl-icd-opencl-dev has it)",
        MissingError,
    ),
    _Cause(
        "Invalid device id",
        "the device has OpenCL's loader, but no working driver: install one for its GPU,"
        " and check that `clinfo` lists it",
        MissingError,
    ),
    _Cause(
        "Half precision floating point not supported",
        "the device's OpenCL driver has no fp16 (cl_khr_fp16): compile the model in float32",
    ),
    _Cause("Invalid VM file format", _SAME_VERSION),
    _Cause("load_from_bytes", _SAME_VERSION),
    _Cause("undefined symbol", _SAME_VERSION),
    _Cause(
        "Failed to load dynamic shared library",
        "compile the model for the bundle's platform, and link it to no library that the device"
        " lacks",
    ),
)
"""The first that matches counts."""


@dataclass(frozen=True)
class Sample:
    """MODEL.npz holds what a compiled model does not: its inputs, right outputs and processor."""

    inputs: list[Any]
    outputs: list[Any]
    device: str
    atol: float
    rtol: float


def read_sample(job: ProfileJob) -> Sample:
    """Read the .npz file that lies beside the job's model."""
    if job.inputs or job.data:
        raise UsageError(
            "a TVM model takes no --input or --data",
            remedy=f"its inputs are in MODEL.npz: {_HOW_TO_SAVE}",
        )
    if not importlib.util.find_spec("tvm"):
        raise MissingError(
            "profiling a TVM model needs apache-tvm", remedy="install buildctl with its extra `tvm`"
        )
    import numpy

    path = job.model.with_suffix(".npz")
    if not path.is_file():
        raise UsageError(f"{job.model} has no inputs: there is no {path}", remedy=_HOW_TO_SAVE)
    try:
        with numpy.load(path) as file:
            arrays = dict(file)
        sample = Sample(
            inputs=_take_numbered(arrays, "input"),
            outputs=_take_numbered(arrays, "output"),
            device=str(arrays.pop("device", "cpu")),
            atol=float(arrays.pop("atol", 1e-5)),
            rtol=float(arrays.pop("rtol", 1e-5)),
        )
    except _UNREADABLE as cause:
        raise UsageError(f"{path} is not a file of arrays: {cause}", remedy=_HOW_TO_SAVE) from cause
    if arrays:
        raise UsageError(f"{path} has the unknown array `{min(arrays)}`", remedy=_HOW_TO_SAVE)
    return sample


def measure(port: int, job: ProfileJob, sample: Sample) -> list[Event]:
    """Run the model on the server at a port of this machine's loopback, check it and time it."""
    started = time.monotonic()
    try:
        seconds, outputs = _run(port, job, sample)
    except Exception as cause:  # TVM raises whichever built-in kind the device names.
        if time.monotonic() - started >= job.timeout:
            raise BuildctlError(
                f"{job.model} timed out after {job.timeout:g} s",
                remedy="raise --timeout, or lower --runs",
            ) from cause
        raise _explain(job.model, str(cause)) from cause
    if sample.outputs:
        _check(job.model, outputs, sample)
    # Where instructions are counted, the device's clock shows each as a microsecond.
    values = [each * 1e6 for each in seconds[job.warmup :]]
    return [summarize(ENTRY, "run", values, unit=job.unit)]


def _run(port: int, job: ProfileJob, sample: Sample) -> tuple[list[float], list[Any]]:
    """Give the seconds of each run, taken on the device, and the outputs of the last."""
    from tvm import relax, rpc, runtime

    session = rpc.connect("127.0.0.1", port, session_timeout=math.ceil(job.timeout))
    if job.threads:
        big_cores = 1
        session.get_function("runtime.config_threadpool")(big_cores, job.threads)
    session.upload(bytearray(job.model.read_bytes()), _UPLOADED)
    device = session.device(sample.device)
    machine = relax.VirtualMachine(session.load_module(_UPLOADED), device)
    inputs = [runtime.tensor(array, device) for array in sample.inputs]
    machine.set_input(ENTRY, *inputs)
    # The timer makes one more run first, which it does not report.
    repeat = job.warmup + job.runs
    timer = machine.time_evaluator("invoke_stateful", device, number=1, repeat=repeat)
    seconds = list(timer(ENTRY).results)
    return seconds, _flatten(machine.get_outputs(ENTRY))


def _explain(model: Path, message: str) -> BuildctlError:
    """Make an error that has the whole of TVM's message, and the remedy for it."""
    if any(sign in message for sign in _CONNECTION_LOST):
        # With no detail of its own, the error is given the last words of the server.
        return BuildctlError(
            f"TVM's server crashed or was cut off while it ran {model}",
            remedy="after an illegal instruction, compile the model for this device's CPU\n"
            f"after any other crash, {_SAME_VERSION}",
        )
    brief = f"TVM could not run {model}"
    detail = message.replace(_RPC_PREFIX, "").strip()
    for cause in _CAUSES:
        if cause.sign in message:
            return cause.kind(brief, detail=detail, remedy=cause.remedy)
    remedy = (
        f"check the inputs and the `device` in {model.with_suffix('.npz')}, and {_SAME_VERSION}"
    )
    return BuildctlError(brief, detail=detail, remedy=remedy)


def _take_numbered(arrays: dict[str, Any], stem: str) -> list[Any]:
    """Remove and give the arrays STEM0, STEM1 and so on, up to the first that is missing."""
    taken: list[Any] = []
    while f"{stem}{len(taken)}" in arrays:
        taken.append(arrays.pop(f"{stem}{len(taken)}"))
    return taken


def _flatten(result: Any) -> list[Any]:
    """Give the arrays of a tensor, or of nested tuples of tensors."""
    if not isinstance(result, tuple):
        return [result.numpy()]
    return [array for part in result for array in _flatten(part)]


def _check(model: Path, outputs: list[Any], sample: Sample) -> None:
    """Raise an error unless the outputs are the sample's, within its tolerance."""
    import numpy

    path = model.with_suffix(".npz")
    remedy = f"if it is right all the same, change the outputs, `atol` or `rtol` in {path}"
    shapes = [array.shape for array in outputs]
    right_shapes = [array.shape for array in sample.outputs]
    if shapes != right_shapes:
        raise BuildctlError(
            f"{model} gives outputs of the shapes {shapes}, not {right_shapes}", remedy=remedy
        )
    for index, (found, right) in enumerate(zip(outputs, sample.outputs, strict=True)):
        wrong = ~numpy.isclose(found, right, rtol=sample.rtol, atol=sample.atol, equal_nan=True)
        if wrong.any():
            worst = numpy.abs(found[wrong].astype(float) - right[wrong]).max()
            raise BuildctlError(
                f"{model} gives a wrong output{index}:"
                f" {wrong.sum():,} of {wrong.size:,} values, by up to {worst:.3g}",
                remedy=remedy,
            )
