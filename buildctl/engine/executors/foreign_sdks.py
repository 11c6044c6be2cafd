"""This module lets a plan use SDKs that this machine lacks, but that a worker or an image has."""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from buildctl.inputs import sdks
from buildctl.inputs.sdks import Sdk
from buildctl.store.context import Context

FindSdk = Callable[[str, list[str]], Sdk | None]
"""Given an SDK's name and the ranges that its version must meet, this looks for it elsewhere."""


def locate(
    find_elsewhere: FindSdk,
    context: Context,
    wanted: Sequence[tuple[str, str]],
    given: Mapping[str, Path],
    *,
    accepted: Collection[str] = (),
    unusable: Collection[Path] = (),
) -> dict[str, Sdk]:
    """Do as `sdks.locate` does, but look elsewhere for an SDK that is not on this machine.

    One that is here in an `unusable` folder counts as absent.
    """
    present = set(given)
    for finding in sdks.available(context, given, wanted):
        if finding.path and Path(finding.path) not in unusable:
            present.add(finding.name)

    absent: dict[str, list[str]] = {}
    for name, version_range in wanted:
        if name not in present:
            absent.setdefault(name, []).append(version_range)

    foreign = {}
    for name, ranges in absent.items():
        found = find_elsewhere(name, ranges)
        if found:
            foreign[name] = found
    remaining = [(name, text) for name, text in wanted if name not in foreign]
    return sdks.locate(context, remaining, given, accepted=accepted) | foreign
