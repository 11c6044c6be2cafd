"""Where a model's time goes: measured on devices, or read from dumps that were made before."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from buildctl.core import files
from buildctl.core.errors import BuildctlError, UsageError
from buildctl.devices import bundles, connect
from buildctl.devices.device import Device
from buildctl.profiling import etdump, executorch, tvm_rpc
from buildctl.profiling.job import ETDUMP, Job, prepare
from buildctl.profiling.results import Event, Profile
from buildctl.store.context import Context, opened


def profile(
    bundle: Path | None = None,
    models: Sequence[Path] = (),
    *,
    on: Sequence[str] = (),
    against: Sequence[Path] = (),
    etdumps: Sequence[Path] = (),
    runs: int = 20,
    warmup: int | None = None,
    inputs: Sequence[Path] = (),
    data: Path | None = None,
    threads: int | None = None,
    timeout: float = 600,
    keep: Path | None = None,
    context: Context | None = None,
) -> list[Profile]:
    """Profile each model with each bundle on each device, or read `etdumps`.

    `warmup` runs count in no statistic: by default 3 are added, or the first in a dump is set apart. `against` names
    more bundles, and `keep` a folder for the ETDumps that the runs write.
    """
    if runs < 1 or (warmup or 0) < 0:
        raise UsageError("--runs must be 1 or more, and --warmup 0 or more")
    if etdumps:
        if bundle or on or against or inputs or data or threads or keep:
            raise UsageError(
                "--etdump reads a dump and runs nothing",
                remedy="leave out the bundle and how to run it",
            )
        return [
            _read(path, name, 1 if warmup is None else warmup)
            for path, name in _named(etdumps).items()
        ]
    if not (bundle and models):
        raise UsageError(
            "there is nothing to profile", remedy="give BUNDLE MODEL..., or --etdump FILE"
        )
    devices: list[str | None] = [*dict.fromkeys(on)] or [None]
    for word in devices:
        connect.check(word)
    for path in [*models, *inputs, *filter(None, [data])]:
        if not path.is_file():
            raise UsageError(f"there is no file {path}")

    jobs = {
        name: Job(model, runs, 3 if warmup is None else warmup, timeout, inputs, data, threads)
        for model, name in _named(models).items()
    }
    profiles = []
    with opened(context) as context:
        loaded = {
            name: _profilable(context, path) for path, name in _named([bundle, *against]).items()
        }
        for title, unpacked in loaded.items():
            for word in devices:
                with connect.connect(context, unpacked, word) as device:
                    profiles += _on_device(device, title.removesuffix(".tar.zst"), jobs, keep)
    return sorted(profiles, key=lambda found: list(jobs).index(found.model))


def _named(paths: Sequence[Path]) -> dict[Path, str]:
    """Files by their own names, or by their paths where names repeat."""
    distinct = len({path.name for path in paths}) == len(set(paths))
    names = {path: path.name if distinct else str(path) for path in paths}
    # A file's name need not be Unicode, but JSON must be.
    return {path: name.encode(errors="replace").decode() for path, name in names.items()}


def _read(path: Path, name: str, warmup: int) -> Profile:
    return Profile(
        model=name, device="", events=executorch.events(etdump.read(path), warmup, str(path))
    )


def _profilable(context: Context, path: Path) -> bundles.Bundle:
    bundle = bundles.unpacked(context, path)
    if not bundle.recipe.profile:
        raise UsageError(
            f"{bundle.title} has no way to profile a model", remedy="add `profile:` to its recipe"
        )
    return bundle


def _on_device(
    device: Device, title: str, jobs: dict[str, Job], keep: Path | None
) -> list[Profile]:
    how = device.bundle.recipe.profile
    assert how
    profiles = []
    for name, job in jobs.items():
        dump = keep and keep / re.sub(
            r"[/:\s]+", "_", f"{name.removesuffix('.pte')}.{device.name}.{title}.etdump"
        )
        with device.context.reporter.task(f"profiling {name} on {device.name}"):
            events = (
                _over_rpc(device, how.run, job)
                if how.kind == "tvm-rpc"
                else _with_runner(device, how.run, job, dump)
            )
        profiles.append(
            Profile(
                model=name,
                device=device.name,
                emulated=device.emulated,
                bundle=title,
                events=events,
            )
        )
    return profiles


def _over_rpc(device: Device, server: Sequence[str], job: Job) -> list[Event]:
    sample = tvm_rpc.read_sample(job)
    if not sample.outputs:
        device.context.reporter.note(
            f"{job.model.name} is timed but not checked: its .npz has no output0"
        )
    with device.serve(server) as port:
        return tvm_rpc.measure(port, job, sample)


def _with_runner(device: Device, runner: Sequence[str], job: Job, dump: Path | None) -> list[Event]:
    with device.context.store.scratch() as folder:
        command = prepare(job, runner, folder, device.root)
        device.run(command, folder=folder, timeout=job.timeout, carry=files.walk(folder)).check()
        if not (folder / ETDUMP).is_file():
            raise BuildctlError(
                f"{command[0]} wrote no ETDump on {device.name}",
                remedy="build it with EXECUTORCH_ENABLE_EVENT_TRACER=ON, and pass it $(etdump) in `profile.run`",
            )
        if dump:
            with files.replacing(dump) as partial:
                shutil.copyfile(folder / ETDUMP, partial)
        name = f"the ETDump of {job.model.name} on {device.name}"
        return executorch.events(
            etdump.parse((folder / ETDUMP).read_bytes(), name), job.warmup, name
        )
