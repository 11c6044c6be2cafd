"""This workflow runs a bundle's own tests on devices."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from buildctl.core import files, overwriting
from buildctl.core.documents import Record
from buildctl.core.errors import BuildctlError, MissingError, UsageError, suggest
from buildctl.devices import bundles, connect, testing
from buildctl.devices import junit as junit_xml
from buildctl.devices.bundles import UnpackedBundle
from buildctl.devices.testing import TestResult
from buildctl.store.context import Context, opened


class TestReport(Record, frozen=True, omit_defaults=False):
    """This holds the results of a bundle's tests on all the devices that were asked for."""

    bundle: str
    results: list[TestResult]
    unavailable: list[str]
    """The devices that could not be reached, were lost, or do not fit the bundle."""

    @property
    def status(self) -> int:
        """Return the exit status: 0 if none failed, some passed, and every device was there."""
        verdicts = {result.verdict for result in self.results}
        if "failed" in verdicts:
            return BuildctlError.status
        if self.unavailable or "passed" not in verdicts:
            return MissingError.status
        return 0


def test(
    bundle: Path | str,
    *,
    on: Sequence[str] = (),
    only: Sequence[str] = (),
    given: Mapping[str, Path | str] | None = None,
    junit: Path | str | None = None,
    each: Callable[[TestResult], object] = lambda result: None,
    context: Context | None = None,
) -> TestReport:
    """Run the recipe's tests, or `only` some of them, on every device.

    `each` is called with every result as soon as there is one.
    """
    for device in on:
        connect.check(device)
    inputs = {name: Path(path) for name, path in (given or {}).items()}
    if junit:
        overwriting.refuse({"--junit": Path(junit)}, [Path(bundle), *inputs.values()])
    with opened(context) as context:
        unpacked = bundles.unpacked(context, Path(bundle))
        names = _choose_tests(unpacked, only)
        _check_inputs(unpacked, inputs)
        report = TestReport(unpacked.title, results=[], unavailable=[])
        for device in dict.fromkeys(on or [connect.default(unpacked)]):
            for result in _run_on(context, unpacked, device, names, inputs, report.unavailable):
                report.results.append(result)
                each(result)
    if junit:
        files.write(Path(junit), junit_xml.render(report.bundle, report.results))
    return report


def _choose_tests(bundle: UnpackedBundle, only: Sequence[str]) -> list[str]:
    tests = bundle.recipe.tests
    if not tests:
        raise UsageError(
            f"{bundle.title} has no tests", remedy="add `tests:` to its recipe, and build it again"
        )
    for name in only:
        if name not in tests:
            raise UsageError(f"{bundle.title} has no test `{name}`", remedy=suggest(name, tests))
    return list(dict.fromkeys(only or tests))


def _check_inputs(bundle: UnpackedBundle, inputs: Mapping[str, Path]) -> None:
    wanted: set[str] = set()
    for declared in bundle.recipe.tests.values():
        wanted.update(declared.given)
    for name, path in inputs.items():
        if name not in wanted:
            raise UsageError(f"no test takes a file `{name}`", remedy=suggest(name, wanted))
        if not path.exists():
            raise UsageError(f"there is no {path} to give as {name}")


def _run_on(
    context: Context,
    bundle: UnpackedBundle,
    on: str,
    names: list[str],
    inputs: Mapping[str, Path],
    unavailable: list[str],
) -> Iterator[TestResult]:
    """Run tests on one device. If it is missing or lost, skip the rest and list the device."""
    device_name = on
    remaining = list(names)
    try:
        with connect.connect(context, bundle, on) as device:
            device_name = device.name
            for name in names:
                yield testing.run(device, name, bundle.recipe.tests[name], inputs)
                remaining.remove(name)
    except MissingError as error:
        unavailable.append(device_name)
        for name in remaining:
            yield TestResult(name, device_name, "skipped", str(error))
