"""This module tells whether this installation has the tools with which steps were planned."""

from collections.abc import Iterable
from importlib import metadata

from buildctl.core.host import HOST
from buildctl.recipe.step import Step


def differing(steps: Iterable[Step]) -> list[str]:
    """Return a line for each difference, such as "cmake is 4.5.2, not 3.31.0"."""
    hosts = set()
    versions: set[tuple[str, str]] = set()
    for step in steps:
        hosts.add(step.host)
        versions.update(step.versions.items())
    lines = [f"the machine is {HOST}, not {host}" for host in sorted(hosts - {HOST})]
    for name, wanted in sorted(versions):
        found = _installed(name)
        if found != wanted:
            lines.append(f"{name} is {found}, not {wanted}")
    return lines


def _installed(name: str) -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return "missing"
