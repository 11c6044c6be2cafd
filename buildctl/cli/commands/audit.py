from pathlib import Path
from typing import Annotated

import typer

from buildctl.cli import options, output


def command(
    path: Annotated[
        Path,
        typer.Argument(
            metavar="PATH", help="A bundle, folder, program, library, archive, wheel, APK or AAR."
        ),
    ],
    platform: Annotated[
        str | None,
        typer.Option(
            "--platform", metavar="NAME", help="Default: a bundle's own, else the best fit."
        ),
    ] = None,
    soc: Annotated[
        str | None,
        typer.Option("--soc", metavar="SOC", help="The chip, such as SM8650 or Ascend910B1."),
    ] = None,
    kernels: Annotated[
        list[str] | None,
        typer.Option("--kernel", metavar="NAME", help="An AscendC kernel to require; repeatable."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Check that native files, whoever built them, would load on a device."""
    from buildctl.workflows.audit import audit

    result = audit(
        path, platform=platform, soc=soc, kernels=kernels or (), context=output.context()
    )
    if as_json:
        output.print_json(result)
    else:
        for finding in result.findings:
            print(f"{finding.severity}: {finding}")
        errors = sum(finding.severity == "error" for finding in result.findings)
        tally = f"{_count(errors, 'error')}, {_count(len(result.findings) - errors, 'warning')}"
        print(f"{_count(result.files, 'native file')} checked against {result.platform}: {tally}")
    raise typer.Exit(0 if result.ok else 1)


def _count(number: int, noun: str) -> str:
    return f"{number or 'no'} {noun}{'' if number == 1 else 's'}"
