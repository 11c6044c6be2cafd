"""This module gets the SDKs that a build needs, from this machine or else from their vendors."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from buildctl.core.documents import Record
from buildctl.core.errors import MissingError, UsageError
from buildctl.core.host import HOST
from buildctl.inputs import downloads, terms
from buildctl.inputs.sdks import content, search
from buildctl.inputs.sdks.content import Sdk
from buildctl.inputs.sdks.search import Candidate
from buildctl.recipe import sdk
from buildctl.recipe.sdk import SdkArchive, SdkDescription
from buildctl.recipe.text import place_of
from buildctl.store.context import Context

Wanted = Sequence[tuple[str, str]]
"""Each pair has an SDK's name and a range of its versions. A name may come more than once."""


class SdkStatus(Record, frozen=True, omit_defaults=False):
    """This says where an SDK is, or how to get it."""

    name: str
    title: str
    path: str = ""
    """This is empty if no usable one was found."""
    version: str = ""
    advice: list[str] = []


def locate(
    context: Context, wanted: Wanted, given: Mapping[str, Path], *, accepted: Collection[str] = ()
) -> dict[str, Sdk]:
    """Return the SDKs by name. One error names all that are missing, before any download."""
    needs = _look_for(context, wanted, given, accepted)
    _require(needs)
    located = {}
    for need in needs:
        found = need.found or _download(context, need)
        located[need.name] = content.pin(context, need.name, need.description, found)
    return located


def check(
    context: Context, wanted: Wanted, given: Mapping[str, Path], *, accepted: Collection[str] = ()
) -> None:
    """Raise what `locate` would for missing SDKs, without downloading or hashing anything."""
    _require(_look_for(context, wanted, given, accepted))


def available(context: Context, given: Mapping[str, Path], wanted: Wanted = ()) -> list[SdkStatus]:
    """Return the status of every SDK that is described. Nothing is downloaded or hashed."""
    every = [(name, "") for name in sorted(sdk.described(context.project))]
    statuses = []
    for need in _look_for(context, [*every, *wanted], given, accepted=()):
        title = need.description.title
        if need.found:
            statuses.append(SdkStatus(need.name, title, str(need.found.path), need.found.version))
        else:
            statuses.append(SdkStatus(need.name, title, advice=list(need.advice())))
    return statuses


class _Need(Struct, frozen=True):
    """This is one wanted SDK, with all the ways to get it."""

    name: str
    description: SdkDescription
    ranges: list[str]
    candidates: list[Candidate]
    download: SdkArchive | None
    """There is none if its version does not fit, or if the user has named a folder."""
    download_allowed: bool

    @property
    def found(self) -> Candidate | None:
        usable = (candidate for candidate in self.candidates if not candidate.fault)
        return next(usable, None)

    @property
    def heading(self) -> str:
        limits = dict.fromkeys(text for text in self.ranges if search.parse_range(text))
        return f"{self.name}: {self.description.title} {','.join(limits)}".rstrip()

    def advice(self) -> Iterator[str]:
        description = self.description
        for candidate in self.candidates:
            if candidate.origin:
                yield f"{candidate.path} (from {candidate.origin}) {candidate.fault}"
            else:
                yield f"{candidate.path} {candidate.fault}"
        flag = f"give --sdk {self.name}=FOLDER"
        if description.variables:
            yield f"set {description.variables[0]} to its folder, or {flag}"
        else:
            yield flag
        if description.get:
            yield f"get it from {description.get}"
        if self.download and self.download_allowed:
            yield f"a build that needs it downloads {self.download.version}"
        elif self.download:
            yield f"or let buildctl download it: {terms.advice(self.name, self.download.terms)}"
        if description.image:
            yield f"the image {description.image} has it"


def _look_for(
    context: Context, wanted: Wanted, given: Mapping[str, Path], accepted: Collection[str]
) -> list[_Need]:
    ranges: dict[str, list[str]] = {}
    for name, text in wanted:
        ranges.setdefault(name, []).append(text)
    # A wrong name or range is reported before anything that is missing.
    descriptions = {name: sdk.load(name, context.project) for name in [*ranges, *given, *accepted]}
    for _, text in wanted:
        search.parse_range(text)
    return [
        _look_for_one(context, name, descriptions[name], ranges[name], given.get(name), accepted)
        for name in ranges
    ]


def _look_for_one(
    context: Context,
    name: str,
    description: SdkDescription,
    ranges: list[str],
    given: Path | None,
    accepted: Collection[str],
) -> _Need:
    candidates = search.candidates(description, ranges, given)
    is_named_by_user = any(candidate.origin for candidate in candidates)
    download = description.downloads.get(HOST)
    if not download or is_named_by_user or search.range_fault(download.version, ranges):
        return _Need(name, description, ranges, candidates, None, download_allowed=False)
    stored = context.store.use("sdks", _entry_name(download))
    if stored.exists():
        candidates.insert(0, search.examine(description, ranges, stored))
    is_allowed = terms.is_accepted(context, name, download.terms, accepted)
    return _Need(name, description, ranges, candidates, download, is_allowed)


def _require(needs: Sequence[_Need]) -> None:
    missing = [need for need in needs if not (need.found or need.download_allowed)]
    if not missing:
        return
    lines = []
    for need in missing:
        lines.append(need.heading)
        lines += [f"  {line}" for line in need.advice()]
    noun = "SDK" if len(missing) == 1 else "SDKs"
    names = ", ".join(need.name for need in missing)
    raise MissingError(f"missing {noun}: {names}", detail="\n".join(lines))


def _download(context: Context, need: _Need) -> Candidate:
    from buildctl.core import archives

    description = need.description
    download = need.download
    assert download

    def unpack(folder: Path) -> None:
        archive = downloads.fetch(context, [download.url], download.sha256)
        with context.reporter.task(f"unpack {description.title} {download.version}"):
            archives.unpack_top(archive, folder)
        context.store.discard(archive)

    def is_intact(folder: Path) -> bool:
        return not search.examine(description, [], folder).fault

    terms.remember(context, need.name, download.terms)
    folder = context.store.ensure("sdks", _entry_name(download), unpack, is_intact)
    found = search.examine(description, need.ranges, folder)
    if found.fault:
        raise UsageError(
            f"the {description.title} in {download.url} {found.fault}",
            place=place_of(download.url),
            remedy="make the SDK's description fit the archive",
        )
    return found


def _entry_name(download: SdkArchive) -> str:
    return download.sha256.lower()[:16]
