"""What a model costs and whether it is right: measured on devices, or read from earlier dumps."""

import re
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import msgspec

from buildctl.core import files, overwriting
from buildctl.core.accuracy import Tolerance
from buildctl.core.errors import BuildctlError, UsageError
from buildctl.devices import bundles, connect
from buildctl.devices.bundles import UnpackedBundle
from buildctl.devices.device import ConnectedDevice
from buildctl.devices.qemu import QemuDevice
from buildctl.profiling import baseline as baselines
from buildctl.profiling import counting, findings, job, tvm_rpc
from buildctl.profiling.executorch import etdump, events
from buildctl.profiling.executorch.model import ExecutorchModel
from buildctl.profiling.job import ProfileJob
from buildctl.profiling.results import INSTRUCTIONS, MICROSECONDS, ModelProfile
from buildctl.recipe.profile import Profile
from buildctl.store.context import Context, opened

_TIMED_RUNS, _TIMED_WARMUP = 20, 3
# An emulated accelerator takes seconds for a run.
_EMULATED_RUNS = 5
# A time that looks like a regression is measured again after each of these pauses, in seconds.
_PAUSES = (0.1, 0.2, 0.5, 1, 2)


@dataclass(frozen=True)
class _Request:
    """What a call asks for, beyond the bundles and devices. Models go by their names."""

    jobs: dict[str, ProfileJob]
    models: dict[str, ExecutorchModel]
    runs: int | None
    warmup: int | None
    baseline: list[ModelProfile] | None
    threshold: float | None
    keep: Path | None
    input_files: list[Path]


def profile(
    bundle: Path | str | None = None,
    models: Sequence[Path | str] = (),
    *,
    on: Sequence[str] = (),
    against: Sequence[Path | str] = (),
    etdumps: Sequence[Path | str] = (),
    runs: int | None = None,
    warmup: int | None = None,
    inputs: Sequence[Path | str] = (),
    expect: Sequence[Path | str] = (),
    atol: float | None = None,
    min_cosine: float | None = None,
    min_snr: float | None = None,
    baseline: Path | str | None = None,
    threshold: float | None = None,
    method: str | None = None,
    data: Path | str | None = None,
    etrecord: Path | str | None = None,
    operators: Sequence[Path | str] = (),
    threads: int | None = None,
    timeout: float = 600,
    keep: Path | str | None = None,
    context: Context | None = None,
) -> list[ModelProfile]:
    """Profile each model with each bundle on each device, or read `etdumps`.

    The keywords are the options of `buildctl profile`. A wrong output or a regression raises
    nothing: it is listed in the `failures` of its profile.
    """
    if (runs is not None and runs < 1) or (warmup or 0) < 0:
        raise UsageError("--runs must be 1 or more, and --warmup 0 or more")
    if threshold is not None and not (baseline and threshold >= 0):
        raise UsageError("--threshold takes a percentage of 0 or more, and needs --baseline")
    if atol is not None and not atol >= 0:
        raise UsageError("--atol must be 0 or more")
    tolerance = Tolerance(atol=atol, min_cosine=min_cosine, min_snr=min_snr)
    model_files = [*models, *inputs, *expect, *operators, *filter(None, [data, etrecord])]
    input_files = [Path(path) for path in [*model_files, *filter(None, [baseline])]]
    for path in input_files:
        if not path.is_file():
            raise UsageError(f"there is no file {path}")
    earlier = baselines.read(Path(baseline)) if baseline else None

    if etdumps:
        how_to_run = [bundle, on, against, model_files, method, threads, keep]
        if any(how_to_run) or tolerance != Tolerance():
            raise UsageError(
                "--etdump reads a dump and runs nothing",
                remedy="leave out the bundle and how to run it",
            )
        return _read_dumps(etdumps, warmup, earlier, threshold)
    if not (bundle and models):
        raise UsageError(
            "there is nothing to profile", remedy="give BUNDLE MODEL..., or --etdump FILE"
        )
    devices: list[str | None] = [*dict.fromkeys(on)] or [None]
    for device_name in devices:
        connect.check(device_name)

    request = _Request(
        jobs={},
        models={},
        runs=runs,
        warmup=warmup,
        baseline=earlier,
        threshold=threshold,
        keep=Path(keep) if keep else None,
        input_files=input_files,
    )
    for path, name in _named(models).items():
        request.jobs[name] = ProfileJob(
            path,
            _TIMED_RUNS,
            _TIMED_WARMUP,
            timeout,
            inputs=[*map(Path, inputs)],
            data=Path(data) if data else None,
            threads=threads,
            method=method,
            operators=[*map(Path, operators)],
            wants_outputs=bool(expect),
        )
        request.models[name] = ExecutorchModel(
            path,
            method=method,
            record=Path(etrecord) if etrecord else None,
            expected=[*map(Path, expect)],
            tolerance=tolerance,
        )
    with opened(context) as context:
        return _profile_all(context, [bundle, *against], devices, request)


def _named(given: Sequence[Path | str]) -> dict[Path, str]:
    """Name files by their own names, or by their paths where names repeat."""
    paths = dict.fromkeys(map(Path, given))
    distinct = len({path.name for path in paths}) == len(paths)
    names = {}
    for path in paths:
        name = path.name if distinct else str(path)
        # A file's name need not be Unicode, but JSON must be.
        names[path] = name.encode(errors="replace").decode()
    return names


def _read_dumps(
    paths: Sequence[Path | str],
    warmup: int | None,
    baseline: list[ModelProfile] | None,
    threshold: float | None,
) -> list[ModelProfile]:
    profiles = []
    for path, name in _named(paths).items():
        found = events.from_blocks(etdump.read(path), 1 if warmup is None else warmup, str(path))
        read = ModelProfile(model=name, device="", events=found)
        read = msgspec.structs.replace(read, findings=findings.find(read))
        if baseline is not None:
            old = baselines.counterpart(baseline, name, "", "", only_model=len(paths) == 1)
            read = msgspec.structs.replace(read, baseline=baselines.check(old, [read], threshold))
        profiles.append(read)
    return profiles


def _profile_all(
    context: Context,
    bundle_paths: Sequence[Path | str],
    devices: Sequence[str | None],
    request: _Request,
) -> list[ModelProfile]:
    loaded = {}
    for path, name in _named(bundle_paths).items():
        bundle = bundles.unpacked(context, path)
        _check(context, bundle, request)
        loaded[name.removesuffix(".tar.zst")] = bundle

    profiles = []
    for title, bundle in loaded.items():
        for device_name in devices:
            with connect.connect(context, bundle, device_name) as device:
                if isinstance(device, QemuDevice):
                    variables = bundle.recipe.device.environment
                    device.emulator_options = counting.emulator_options(
                        context, device.root, variables
                    )
                profiles += [_profile_one(device, title, name, request) for name in request.jobs]
    return sorted(profiles, key=lambda found: list(request.jobs).index(found.model))


def _settings(bundle: UnpackedBundle) -> Profile:
    settings = bundle.recipe.profile
    if not (settings and settings.run):
        raise UsageError(
            f"{bundle.title} has no way to profile a model", remedy="add `profile:` to its recipe"
        )
    return settings


def _check(context: Context, bundle: UnpackedBundle, request: _Request) -> None:
    """Refuse what the bundle cannot do, before anything runs."""
    settings = _settings(bundle)
    for name, model in request.models.items():
        task = request.jobs[name]
        if settings.kind == "tvm-rpc":
            if task.wants_outputs or task.method or task.operators:
                raise UsageError(
                    "a TVM model takes no --expect, --method or --operators",
                    remedy="its right outputs are in MODEL.npz; see docs/tvm.md",
                )
        else:
            model.check(task, settings, bundle.title, context.reporter)
        if model.tolerance != Tolerance() and not (task.wants_outputs or model.has_test_case(task)):
            raise UsageError(
                f"there is a tolerance, but nothing to compare the outputs of {name} with",
                remedy="give the right outputs with --expect",
            )


def _profile_one(device: ConnectedDevice, title: str, name: str, request: _Request) -> ModelProfile:
    """Profile one model, and compare it with the baseline if there is one."""
    old = None
    if request.baseline is not None:
        only_model = len(request.jobs) == 1
        old = baselines.counterpart(
            request.baseline, name, device.name, title, only_model=only_model
        )
    empty = ModelProfile(
        model=name, device=device.name, emulated=device.emulated, bundle=title, events=[]
    )
    task = _job_for(device, name, request)
    if _settings(device.bundle).kind == "tvm-rpc":
        measure = partial(_measure_over_rpc, device, task, empty)
    else:
        measure = partial(_measure_with_runner, device, task, empty, request)
    with device.context.reporter.task(f"profiling {name} on {device.name}"):
        if old is None:
            return measure()
        return _compared(measure, old, request.threshold)


def _job_for(device: ConnectedDevice, name: str, request: _Request) -> ProfileJob:
    """Fit a model's job to the device, and to the bundle's runner."""
    settings = _settings(device.bundle)
    task = request.jobs[name]
    model = request.models[name]
    if model.has_test_case(task) and job.uses(settings.run, "outputs"):
        task = replace(task, wants_outputs=True)
    if model.is_emulated(settings):
        task = replace(task, runs=_EMULATED_RUNS, warmup=1)
    if isinstance(device, QemuDevice):
        task = _counting_job(device.context, task, settings)
    if request.runs is not None:
        task = replace(task, runs=request.runs)
    if request.warmup is not None:
        task = replace(task, warmup=request.warmup)
    return task


def _counting_job(context: Context, task: ProfileJob, settings: Profile) -> ProfileJob:
    """Return a job whose count is exact, and that takes no more runs than it needs.

    The first run sets things up, and every later one is the same. A thread that waits for another
    runs instructions as long as it waits, so there is only one.
    """
    if (task.threads or 1) > 1:
        context.reporter.note("under qemu, instructions are counted on one thread")
    if settings.kind == "tvm-rpc":
        # TVM's timer makes a first run of its own.
        return replace(task, unit=INSTRUCTIONS, runs=1, warmup=0, threads=1)
    if job.uses(settings.run, "threads"):
        task = replace(task, threads=1)
    else:
        context.reporter.warn("counts may vary, since the recipe's `profile.run` has no $(threads)")
    return replace(task, unit=INSTRUCTIONS, runs=1, warmup=1)


def _compared(
    measure: Callable[[], ModelProfile], old: ModelProfile, threshold: float | None
) -> ModelProfile:
    """Measure against a baseline. A slower time counts only if it is found again and again."""
    attempts = [measure()]
    is_timed = not old.emulated and old.run is not None and old.run.unit == MICROSECONDS
    for pause in _PAUSES:
        if not (is_timed and baselines.costs_more(old, attempts, threshold)):
            break
        time.sleep(pause)
        attempts.append(measure())
    verdict = baselines.check(old, attempts, threshold)
    return msgspec.structs.replace(attempts[-1], baseline=verdict)


def _measure_over_rpc(
    device: ConnectedDevice, task: ProfileJob, empty: ModelProfile
) -> ModelProfile:
    sample = tvm_rpc.read_sample(task)
    if not sample.outputs:
        device.context.reporter.note(
            f"{task.model.name} is timed but not checked: its .npz has no output0"
        )
    with device.serve(_settings(device.bundle).run) as port:
        return msgspec.structs.replace(empty, events=tvm_rpc.measure(port, task, sample))


def _measure_with_runner(
    device: ConnectedDevice, task: ProfileJob, empty: ModelProfile, request: _Request
) -> ModelProfile:
    settings = _settings(device.bundle)
    with device.context.store.scratch() as folder:
        command = job.prepare(task, settings.run, folder, device.root)
        result = device.run(command, folder=folder, timeout=task.timeout, carry=files.walk(folder))
        stderr = job.with_users_names(task, result.stderr)
        msgspec.structs.replace(result, stderr=stderr).check()
        if not (folder / job.ETDUMP).is_file():
            raise BuildctlError(
                f"{command[0]} wrote no ETDump on {device.name}",
                remedy="build it with EXECUTORCH_ENABLE_EVENT_TRACER=ON, "
                "and pass it $(etdump) in `profile.run`",
            )
        if request.keep:
            _keep_dump(folder / job.ETDUMP, empty, request.keep, request.input_files)
        return request.models[empty.model].complete(empty, task, folder, settings)


def _keep_dump(dump: Path, profile: ModelProfile, folder: Path, inputs: list[Path]) -> None:
    name = f"{profile.model.removesuffix('.pte')}.{profile.device}.{profile.bundle}.etdump"
    kept = folder / re.sub(r"[/:\s]+", "_", name)
    overwriting.refuse({"--keep": kept}, inputs)
    with files.replacing(kept) as partial_copy:
        shutil.copyfile(dump, partial_copy)
