"""The `audit` command."""

from pathlib import Path
from typing import Annotated

import typer

from buildctl.cli import options, output

_PATH = typer.Argument(
    metavar="PATH", help="A bundle, folder, program, library, archive, wheel, APK or AAR."
)
_PLATFORM = typer.Option(
    "--platform", metavar="NAME", help="Default: a bundle's own, else the best fit."
)
_SOC = typer.Option("--soc", metavar="SOC", help="The chip, such as SM8650 or Ascend910B1.")
_KERNEL = typer.Option("--kernel", metavar="NAME", help="An AscendC kernel to require; repeatable.")


def command(
    path: Annotated[Path, _PATH],
    platform: Annotated[str | None, _PLATFORM] = None,
    soc: Annotated[str | None, _SOC] = None,
    kernels: Annotated[list[str] | None, _KERNEL] = None,
    offline: options.Offline = False,
    as_json: options.Json = False,
) -> None:
    """Check that native files, whoever built them, would load on a device."""
    from buildctl.workflows.audit import audit

    context = output.context(offline=offline)
    result = audit(path, platform=platform, soc=soc, kernels=kernels or (), context=context)
    if as_json:
        output.print_json(result)
    else:
        for finding in result.findings:
            print(f"{finding.severity}: {finding}")
        severities = [finding.severity for finding in result.findings]
        files = _counted(result.files, "native file")
        errors = _counted(severities.count("error"), "error")
        warnings = _counted(severities.count("warning"), "warning")
        print(f"{files} checked against {result.platform}: {errors}, {warnings}")
    if not result.ok:
        raise typer.Exit(1)


def _counted(number: int, noun: str) -> str:
    if number == 1:
        return f"1 {noun}"
    return f"{number or 'no'} {noun}s"
