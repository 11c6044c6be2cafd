"""One of a recipe's tests on one device."""

import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Literal

from buildctl.core import digests
from buildctl.core.documents import Record
from buildctl.core.errors import UsageError
from buildctl.devices import comparing
from buildctl.devices.bundles import Bundle
from buildctl.devices.device import Device
from buildctl.devices.outcome import Outcome
from buildctl.recipe.device import Output, Test

MAX_KEPT = 64 << 10
"""Of each stream, this much of the end goes into a result."""


class Result(Record, frozen=True, omit_defaults=False):
    test: str
    device: str
    verdict: Literal["passed", "failed", "skipped"]
    reason: str = ""
    seconds: float = 0.0
    stdout: str = ""
    stderr: str = ""


def run(device: Device, name: str, test: Test, given: Mapping[str, Path]) -> Result:
    if test.hardware and device.emulated:
        return Result(name, device.name, "skipped", "it needs a real device")
    if missing := [f"--given {file}=PATH" for file in test.given if file not in given]:
        return Result(name, device.name, "skipped", f"it needs {' '.join(missing)}")
    with device.context.store.scratch() as folder:
        files = {file: given[file].resolve() for file in test.given}
        for file, path in files.items():
            _copy(path, folder / file)
        try:
            outcome = device.run(
                device.expand(test.run),
                folder=folder,
                timeout=test.timeout,
                carry=[Path(file) for file in files],
            )
            reason = "\n".join(_faults(test, outcome, device, folder, files))
        except UsageError as error:
            return Result(name, device.name, "failed", str(error))
    streams = outcome.stdout[-MAX_KEPT:], outcome.stderr[-MAX_KEPT:]
    return Result(
        name, device.name, "failed" if reason else "passed", reason, outcome.seconds, *streams
    )


def _copy(path: Path, copy: Path) -> None:
    """A copy and not a link, so that no test can change the user's file."""
    (shutil.copytree if path.is_dir() else shutil.copyfile)(path, copy)


def _faults(
    test: Test, outcome: Outcome, device: Device, folder: Path, given: Mapping[str, Path]
) -> Iterator[str]:
    if outcome.timed_out or outcome.status != test.status:
        yield str(outcome.failure) + (
            f"\n  status {test.status} was expected" if test.status else ""
        )
        return
    for stream, text, wanted in (
        ("output", outcome.stdout, test.stdout_contains),
        ("error", outcome.stderr, test.stderr_contains),
    ):
        for part in device.expand(wanted):
            if part not in text:
                yield f"its standard {stream} lacks {part!r}; it ends with {text[-200:]!r}"
    for name, rule in test.outputs.items():
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise UsageError(
                f"the output {name} is not in the test's folder", remedy="give a relative path"
            )
        expected = _expected(rule, device.bundle, given)
        if not (folder / name).is_file():
            yield f"it did not write {name}"
        elif difference := comparing.difference(folder / name, expected, rule):
            yield f"{name} {difference}"


def _expected(rule: Output, bundle: Bundle, given: Mapping[str, Path]) -> Path:
    if rule.equals in given:
        return given[rule.equals]
    name = rule.equals.removeprefix("$(bundle)/")
    if name not in bundle.manifest.files:
        raise UsageError(
            f"the bundle has no {name} to compare with", remedy="add it to the recipe's `bundle`"
        )
    path = bundle.folder / name
    if (digest := bundle.manifest.files[name].sha256) and not (
        path.is_file() and digests.of_file(path) == digest
    ):
        raise UsageError(
            f"a test has changed {name} in the bundle", remedy="have it write to its own folder"
        )
    return path
