"""Checking and timing a compiled TVM model through a tvm_rpc server."""

import importlib.util
import math
import time
import zipfile
import zlib
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from buildctl.core.errors import BuildctlError, MissingError, UsageError
from buildctl.profiling.job import Job
from buildctl.profiling.results import Event, summarize

ENTRY = "main"
_HOW = "save them with numpy.savez as input0, input1, ..., and the right results as output0, ...; see docs/tvm.md"


@dataclass(frozen=True)
class Sample:
    """MODEL.npz, which says what a compiled module does not: its inputs, right outputs, and kind of processor."""

    inputs: list[Any]
    outputs: list[Any]
    device: str
    atol: float
    rtol: float


def read_sample(job: Job) -> Sample:
    if job.inputs or job.data:
        raise UsageError(
            "a TVM model takes no --input or --data", remedy=f"its inputs are in MODEL.npz: {_HOW}"
        )
    if not importlib.util.find_spec("tvm"):
        raise MissingError(
            "profiling a TVM model needs apache-tvm", remedy="install buildctl with its extra `tvm`"
        )
    import numpy

    path = job.model.with_suffix(".npz")
    if not path.is_file():
        raise UsageError(f"{job.model} has no inputs: there is no {path}", remedy=_HOW)
    try:
        with numpy.load(path) as file:
            arrays = dict(file)
        sample = Sample(
            _take_numbered(arrays, "input"),
            _take_numbered(arrays, "output"),
            str(arrays.pop("device", "cpu")),
            float(arrays.pop("atol", 1e-5)),
            float(arrays.pop("rtol", 1e-5)),
        )
    except (ValueError, TypeError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as cause:
        raise UsageError(f"{path} is not a file of arrays: {cause}", remedy=_HOW) from cause
    if arrays:
        raise UsageError(f"{path} has the unknown array `{min(arrays)}`", remedy=_HOW)
    return sample


def measure(port: int, job: Job, sample: Sample) -> list[Event]:
    """Upload the model to the server at a port of this machine's loopback, check its results, and time it."""
    from tvm import relax, rpc, runtime

    started = time.monotonic()
    try:
        session = rpc.connect("127.0.0.1", port, session_timeout=math.ceil(job.timeout))
        if job.threads:
            session.get_function("runtime.config_threadpool")(1, job.threads)
        session.upload(bytearray(job.model.read_bytes()), "model.so")
        device = session.device(sample.device)
        machine = relax.VirtualMachine(session.load_module("model.so"), device)
        machine.set_input(ENTRY, *(runtime.tensor(array, device) for array in sample.inputs))
        # Each measurement is taken on the device. The timer hides the very first run, so no warm-up is reported.
        timer = machine.time_evaluator(
            "invoke_stateful", device, number=1, repeat=job.warmup + job.runs
        )
        times = [seconds * 1e6 for seconds in timer(ENTRY).results]
        found = _flatten(machine.get_outputs(ENTRY))
    except Exception as cause:  # TVM raises whichever built-in kind the far side names.
        raise _failure(
            job, str(cause).strip().rpartition("\n")[2], time.monotonic() - started
        ) from cause
    _check(job.model, found, sample)
    return [summarize(ENTRY, "run", times[job.warmup :])]


def _failure(job: Job, said: str, seconds: float) -> BuildctlError:
    if seconds >= job.timeout:
        return BuildctlError(
            f"{job.model} timed out after {job.timeout:g} s",
            remedy="raise --timeout, or lower --runs",
        )
    if "kShutdown" in said:  # All that TVM says when the server's process is gone.
        return BuildctlError(
            f"tvm_rpc crashed or was cut off while it ran {job.model}",
            remedy="the usual cause is an illegal instruction: compile the model for this device's CPU",
        )
    remedy = "check the shapes of its inputs, and that it was compiled for this device and the bundle's version of TVM"
    return BuildctlError(f"TVM could not run {job.model}", detail=said, remedy=remedy)


def _take_numbered(arrays: dict[str, Any], stem: str) -> list[Any]:
    return [
        arrays.pop(name)
        for name in takewhile(arrays.__contains__, (f"{stem}{index}" for index in count()))
    ]


def _flatten(result: Any) -> list[Any]:
    return (
        [array for part in result for array in _flatten(part)]
        if isinstance(result, tuple)
        else [result.numpy()]
    )


def _check(model: Path, found: list[Any], sample: Sample) -> None:
    import numpy

    if not sample.outputs:
        return
    remedy = f"if it is right all the same, change the outputs, `atol` or `rtol` in {model.with_suffix('.npz')}"
    shapes, wanted = ([array.shape for array in arrays] for arrays in (found, sample.outputs))
    if shapes != wanted:
        raise BuildctlError(
            f"{model} gives outputs of the shapes {shapes}, not {wanted}", remedy=remedy
        )
    for index, (ours, right) in enumerate(zip(found, sample.outputs, strict=True)):
        wrong = ~numpy.isclose(ours, right, rtol=sample.rtol, atol=sample.atol, equal_nan=True)
        if wrong.any():
            worst = numpy.abs(ours[wrong].astype(float) - right[wrong]).max()
            brief = f"{model} gives a wrong output{index}: {wrong.sum():,} of {wrong.size:,} values, by up to {worst:.3g}"
            raise BuildctlError(brief, remedy=remedy)
