"""Whether this installation has the very tools with which steps were planned, perhaps elsewhere."""

from collections.abc import Iterable
from importlib import metadata

from buildctl.planning.request import HOST
from buildctl.recipe.step import Step


def differing(steps: Iterable[Step]) -> list[str]:
    """A line for each difference."""
    steps = list(steps)
    lines = [
        f"the machine is {HOST}, not {host}" for host in {step.host for step in steps} - {HOST}
    ]
    for name, wanted in sorted({pair for step in steps for pair in step.versions.items()}):
        if (found := _installed(name)) != wanted:
            lines.append(f"{name} is {found}, not {wanted}")
    return lines


def _installed(name: str) -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return "missing"
