"""`buildctl test` runs a bundle's tests on devices."""

import sys
import textwrap
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from buildctl.cli import options, output

if TYPE_CHECKING:
    from buildctl.devices.testing import TestResult


def command(
    bundle: options.Bundle,
    on: Annotated[
        list[str] | None,
        typer.Option(metavar="DEVICE", help="As for `run`; repeatable. Default: local, else qemu."),
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="TEST", help="Run just this test; repeatable.")
    ] = None,
    given: Annotated[
        list[str] | None, typer.Option(metavar="NAME=PATH", help="A file that a test asks for.")
    ] = None,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the results as JUnit XML.")
    ] = None,
    offline: options.Offline = False,
    json: options.Json = False,
) -> None:
    """Run a bundle's tests on one or more devices."""
    from buildctl.workflows.test import test

    stream = sys.stderr if json else sys.stdout
    last_reason = ""

    def show(result: "TestResult") -> None:
        nonlocal last_reason
        line = f"{result.verdict:8}{result.test} on {result.device}"
        if result.verdict != "skipped":
            line += f" ({result.seconds:.1f} s)"
        print(line, file=stream, flush=True)
        # All the tests of a missing device have the same reason, which is shown once.
        if result.reason and result.reason != last_reason:
            print(textwrap.indent(result.reason, " " * 8), file=stream, flush=True)
        last_reason = result.reason

    report = test(
        bundle,
        on=on or [],
        only=only or [],
        given=options.paths("--given", given),
        junit=junit,
        each=show,
        context=output.context(offline=offline),
    )
    counts = Counter(result.verdict for result in report.results)
    print(
        f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped",
        file=stream,
    )
    if json:
        output.print_json(report)
    raise typer.Exit(report.status)
