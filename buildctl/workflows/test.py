"""Run a bundle's own tests on devices."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from buildctl.core import files
from buildctl.core.documents import Record
from buildctl.core.errors import MissingError, UsageError, suggest
from buildctl.devices import bundles, connect, testing
from buildctl.devices import junit as junit_xml
from buildctl.devices.bundles import Bundle
from buildctl.devices.testing import Result
from buildctl.store.context import Context, opened


class Report(Record, frozen=True, omit_defaults=False):
    bundle: str
    results: list[Result]
    unavailable: list[str]
    """The devices that could not be reached, were lost, or do not fit the bundle."""

    @property
    def status(self) -> int:
        """0 only if nothing failed, every device was there, and something passed."""
        verdicts = {result.verdict for result in self.results}
        return (
            1
            if "failed" in verdicts
            else MissingError.status
            if self.unavailable or "passed" not in verdicts
            else 0
        )


def test(
    bundle: Path | str,
    *,
    on: Sequence[str] = (),
    only: Sequence[str] = (),
    given: Mapping[str, Path] | None = None,
    junit: Path | None = None,
    each: Callable[[Result], object] = lambda result: None,
    context: Context | None = None,
) -> Report:
    """Run the recipe's tests, or `only` some, on every device. `each` hears of a result as soon as there is one."""
    for word in on:
        connect.check(word)
    with opened(context) as context:
        unpacked = bundles.unpacked(context, Path(bundle))
        names = _choose(unpacked, only, given or {})
        report = Report(unpacked.title, [], [])
        for word in dict.fromkeys(on or [connect.default(unpacked)]):
            for result in _on_device(
                context, unpacked, word, names, given or {}, report.unavailable
            ):
                report.results.append(result)
                each(result)
    if junit:
        files.write(junit, junit_xml.render(report.bundle, report.results))
    return report


def _choose(bundle: Bundle, only: Sequence[str], given: Mapping[str, Path]) -> list[str]:
    tests = bundle.recipe.tests
    if not tests:
        raise UsageError(
            f"{bundle.title} has no tests", remedy="add `tests:` to its recipe, and build it again"
        )
    for name in only:
        if name not in tests:
            raise UsageError(f"{bundle.title} has no test `{name}`", remedy=suggest(name, tests))
    wanted = {name for test in tests.values() for name in test.given}
    for name, path in given.items():
        if name not in wanted:
            raise UsageError(f"no test takes a file `{name}`", remedy=suggest(name, wanted))
        if not path.exists():
            raise UsageError(f"there is no {path} to give as {name}")
    return list(dict.fromkeys(only or tests))


def _on_device(
    context: Context,
    bundle: Bundle,
    on: str,
    names: list[str],
    given: Mapping[str, Path],
    unavailable: list[str],
) -> Iterator[Result]:
    waiting = list(names)
    try:
        with connect.connect(context, bundle, on) as device:
            on = device.name
            while waiting:
                yield testing.run(device, waiting[0], bundle.recipe.tests[waiting[0]], given)
                del waiting[0]
    except MissingError as error:
        unavailable.append(on)
        yield from (Result(name, on, "skipped", str(error)) for name in waiting)
