"""This module runs one of a recipe's tests on one device, and judges what came of it."""

import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Literal

from buildctl.core import digests
from buildctl.core.documents import Record
from buildctl.core.errors import UsageError
from buildctl.devices import comparing
from buildctl.devices.bundles import UnpackedBundle
from buildctl.devices.device import ConnectedDevice
from buildctl.devices.result import RunResult
from buildctl.recipe.device import Output, Test

MAX_KEPT = 64 << 10
"""Of each stream, this much of the end goes into a result."""


class TestResult(Record, frozen=True, omit_defaults=False):
    """This is the verdict on one test on one device."""

    test: str
    device: str
    verdict: Literal["passed", "failed", "skipped"]
    reason: str = ""
    seconds: float = 0.0
    stdout: str = ""
    stderr: str = ""


def run(device: ConnectedDevice, name: str, test: Test, given: Mapping[str, Path]) -> TestResult:
    """Run a test in a new folder, which holds only the `given` files that the test asks for."""
    if test.hardware and device.emulated:
        return TestResult(name, device.name, "skipped", "it needs a real device")
    missing = [f"--given {file}=PATH" for file in test.given if file not in given]
    if missing:
        return TestResult(name, device.name, "skipped", f"it needs {' '.join(missing)}")
    inputs = {file: given[file].resolve() for file in test.given}
    with device.context.store.scratch() as folder:
        for file, path in inputs.items():
            _copy(path, folder / file)
        try:
            command = device.expand(test.run)
            carry = [Path(file) for file in inputs]
            result = device.run(command, folder=folder, timeout=test.timeout, carry=carry)
            faults = list(_check_status(test, result))
            if not faults:
                faults += _check_streams(test, result, device)
                faults += _check_outputs(test, folder, device.bundle, inputs)
        except UsageError as error:
            return TestResult(name, device.name, "failed", str(error))
    return TestResult(
        test=name,
        device=device.name,
        verdict="failed" if faults else "passed",
        reason="\n".join(faults),
        seconds=result.seconds,
        stdout=result.stdout[-MAX_KEPT:],
        stderr=result.stderr[-MAX_KEPT:],
    )


def _copy(path: Path, copy: Path) -> None:
    """Copy a file or folder. Through a link, a test could change the user's original."""
    if path.is_dir():
        shutil.copytree(path, copy)
    else:
        shutil.copyfile(path, copy)


def _check_status(test: Test, result: RunResult) -> Iterator[str]:
    if result.timed_out or result.status != test.status:
        yield str(result.failure)
        if test.status:
            yield f"  status {test.status} was expected"


def _check_streams(test: Test, result: RunResult, device: ConnectedDevice) -> Iterator[str]:
    streams = [
        ("output", result.stdout, test.stdout_contains),
        ("error", result.stderr, test.stderr_contains),
    ]
    for stream, text, wanted in streams:
        for part in device.expand(wanted):
            if part not in text:
                yield f"its standard {stream} lacks {part!r}; it ends with {text[-200:]!r}"


def _check_outputs(
    test: Test, folder: Path, bundle: UnpackedBundle, given: Mapping[str, Path]
) -> Iterator[str]:
    for name, rule in test.outputs.items():
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise UsageError(
                f"the output {name} is not in the test's folder", remedy="give a relative path"
            )
        expected = _expected_file(rule, bundle, given)
        if not (folder / name).is_file():
            yield f"it did not write {name}"
            continue
        difference = comparing.difference(folder / name, expected, rule)
        if difference:
            yield f"{name} {difference}"


def _expected_file(rule: Output, bundle: UnpackedBundle, given: Mapping[str, Path]) -> Path:
    if rule.equals in given:
        return given[rule.equals]
    name = rule.equals.removeprefix("$(bundle)/")
    if name not in bundle.manifest.files:
        raise UsageError(
            f"the bundle has no {name} to compare with", remedy="add it to the recipe's `bundle`"
        )
    path = bundle.folder / name
    digest = bundle.manifest.files[name].sha256
    if digest and (not path.is_file() or digests.of_file(path) != digest):
        raise UsageError(
            f"a test has changed {name} in the bundle", remedy="have it write to its own folder"
        )
    return path
