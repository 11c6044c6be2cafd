"""Planning with SDKs that this machine lacks, but that a worker or an image has."""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from buildctl.inputs import sdks
from buildctl.inputs.sdks import Sdk
from buildctl.store.context import Context


def locate(
    ask: Callable[[str, list[str]], Sdk | None],
    context: Context,
    wanted: Sequence[tuple[str, str]],
    given: Mapping[str, Path],
    *,
    accepted: Collection[str] = (),
    unusable: Collection[Path] = (),
) -> dict[str, Sdk]:
    """Like `sdks.locate`. `ask` gets the name and ranges of each that is not here, or is in an `unusable` folder."""
    findings = sdks.available(context, given, wanted)
    here = {
        each.name for each in findings if each.path and Path(each.path) not in unusable
    } | given.keys()
    absent = dict.fromkeys(name for name, _ in wanted if name not in here)
    there = {
        name: sdk
        for name in absent
        if (sdk := ask(name, [text for other, text in wanted if other == name]))
    }
    return (
        sdks.locate(
            context, [pair for pair in wanted if pair[0] not in there], given, accepted=accepted
        )
        | there
    )
