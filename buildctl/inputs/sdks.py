"""Vendor SDKs as inputs: found on this machine or downloaded, held to a range of versions, known by their content."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from buildctl.core import digests
from buildctl.core.documents import Record
from buildctl.core.errors import MissingError, UsageError
from buildctl.inputs import sdks_download, sdks_search, terms, trees
from buildctl.inputs.sdks_search import Candidate
from buildctl.recipe import sdk
from buildctl.recipe.sdk import Download, SdkDescription
from buildctl.recipe.step import SdkPin
from buildctl.recipe.text import place_of
from buildctl.store.context import Context

_EMPTY = digests.of_bytes(b"")


class Sdk(Struct, frozen=True):
    name: str
    path: Path
    pin: SdkPin
    beside: tuple[Path, ...] = ()
    """What its links lead to outside its folder. They are part of it, so a sandbox must show them too."""
    files: Mapping[str, str] = {}
    """The sha256 of each file that has content, by its path from the SDK's folder."""


class SdkStatus(Record, frozen=True, omit_defaults=False):
    name: str
    title: str
    path: str = ""
    """Empty if no usable one was found."""
    version: str = ""
    advice: list[str] = []


def locate(
    context: Context,
    wanted: Sequence[tuple[str, str]],
    given: Mapping[str, Path],
    *,
    accepted: Collection[str] = (),
) -> dict[str, Sdk]:
    """The SDKs for (name, range) pairs. All that are missing are named in one error, before any download."""
    needs = _needs(context, wanted, given, accepted)
    _require(needs)
    return {
        need.name: _pin(context, need, need.found or _download(context, need)) for need in needs
    }


def check(
    context: Context,
    wanted: Sequence[tuple[str, str]],
    given: Mapping[str, Path],
    *,
    accepted: Collection[str] = (),
) -> None:
    """Raise what `locate` would for missing SDKs, without downloading or hashing anything."""
    _require(_needs(context, wanted, given, accepted))


def is_unchanged(context: Context, found: Sdk) -> bool:
    return found.path.is_dir() and _scan(context, found.path).digest == found.pin.digest


def available(
    context: Context, given: Mapping[str, Path], wanted: Sequence[tuple[str, str]] = ()
) -> list[SdkStatus]:
    """Every SDK that is described: where it is, or how to get it. Nothing is downloaded or hashed."""
    every = [(name, "") for name in sorted(sdk.described(context.project))]
    return [
        SdkStatus(need.name, need.description.title, str(need.found.path), need.found.version)
        if need.found
        else SdkStatus(need.name, need.description.title, advice=list(need.advice()))
        for need in _needs(context, [*every, *wanted], given, ())
    ]


def restricted_digests(context: Context, found: Sdk) -> set[str]:
    """The sha256 of each file that the SDK's licence does not let just anyone pass on."""
    return set(found.files.values()) - _matching(
        found, sdk.load(found.name, context.project).redistributable
    )


def forbidden_digests(context: Context, found: Sdk) -> set[str]:
    """The sha256 of each file that is for linking only, and would hide the device's own."""
    return _matching(found, sdk.load(found.name, context.project).link_only)


def _matching(found: Sdk, globs: Sequence[str]) -> set[str]:
    return {
        digest
        for name, digest in found.files.items()
        if any(fnmatchcase(name, glob) for glob in globs)
    }


class _Need(Struct, frozen=True):
    name: str
    description: SdkDescription
    ranges: list[str]
    candidates: list[Candidate]
    download: Download | None
    """One of a fitting version, unless the user named a folder."""
    download_allowed: bool

    @property
    def found(self) -> Candidate | None:
        return next((candidate for candidate in self.candidates if not candidate.fault), None)

    @property
    def heading(self) -> str:
        ranges = ",".join(
            dict.fromkeys(text for text in self.ranges if sdks_search.parse_range(text))
        )
        return f"{self.name}: {self.description.title} {ranges}".rstrip()

    def advice(self) -> Iterator[str]:
        for candidate in self.candidates:
            origin = f" (from {candidate.origin})" if candidate.origin else ""
            yield f"{candidate.path}{origin} {candidate.fault}"
        variable = "".join(
            f"set {variable} to its folder, or " for variable in self.description.variables[:1]
        )
        yield f"{variable}give --sdk {self.name}=FOLDER"
        if self.description.get:
            yield f"get it from {self.description.get}"
        if self.download and self.download_allowed:
            yield f"a build that needs it downloads {self.download.version}"
        elif self.download:
            yield f"or let buildctl download it: {terms.advice(self.name, self.download.terms)}"
        if self.description.image:
            yield f"the image {self.description.image} has it"


def _needs(
    context: Context,
    wanted: Sequence[tuple[str, str]],
    given: Mapping[str, Path],
    accepted: Collection[str],
) -> list[_Need]:
    asked = [name for name, _ in wanted]
    descriptions = {
        name: sdk.load(name, context.project) for name in dict.fromkeys([*asked, *given, *accepted])
    }
    for _, text in wanted:
        sdks_search.parse_range(text)
    needs = []
    for name in dict.fromkeys(asked):
        description, ranges = descriptions[name], [text for other, text in wanted if other == name]
        candidates = sdks_search.search(description, ranges, given.get(name))
        download = sdks_download.offered(description)
        if download and (
            sdks_search.range_fault(download.version, ranges)
            or any(each.origin for each in candidates)
        ):
            download = None
        if download and (stored := sdks_download.location(context, download)).exists():
            candidates.insert(0, sdks_search.examine(description, ranges, stored, ""))
        allowed = download is not None and terms.is_accepted(
            context, name, download.terms, accepted
        )
        needs.append(_Need(name, description, ranges, candidates, download, allowed))
    return needs


def _require(needs: Sequence[_Need]) -> None:
    if missing := [need for need in needs if not (need.found or need.download_allowed)]:
        raise MissingError(
            f"missing {'SDK' if len(missing) == 1 else 'SDKs'}: {', '.join(need.name for need in missing)}",
            detail="\n".join("\n  ".join([need.heading, *need.advice()]) for need in missing),
        )


def _download(context: Context, need: _Need) -> Candidate:
    assert need.download
    folder = sdks_download.install(context, need.name, need.description, need.download)
    found = sdks_search.examine(need.description, need.ranges, folder, "")
    if found.fault:
        raise UsageError(
            f"the {need.description.title} in {need.download.url} {found.fault}",
            place=place_of(need.download.url),
            remedy="make the SDK's description fit the archive",
        )
    return found


def _pin(context: Context, need: _Need, found: Candidate) -> Sdk:
    tree = _scan(context, found.path)
    files = {
        name: entry.content
        for name, entry in tree.entries.items()
        if entry.is_file and entry.content != _EMPTY
    }
    outside = set(tree.outside)
    beside = tuple(sorted(path for path in outside if outside.isdisjoint(path.parents)))
    pin = SdkPin(found.version, tree.digest, need.description.license, need.description.image)
    return Sdk(need.name, found.path, pin, beside, files)


def _scan(context: Context, folder: Path) -> trees.Tree:
    """A scan leaves absolute links to folders alone, but CANN's `latest` is all links into a folder next to it."""
    tree = trees.scan(context, folder)
    links = {name: e.content for name, e in tree.entries.items() if e.kind is trees.EntryKind.LINK}
    for link in [name for name in links if links[name].startswith("/")]:
        target = (folder / link).resolve()
        if len(folder.parts) > 2 and folder.parent in target.parents and target.is_dir():
            inner = trees.scan(context, target)
            entries = {link: trees.EMPTY_FOLDER} | {
                f"{link}/{name}": entry for name, entry in inner.entries.items()
            }
            tree = replace(
                tree,
                entries=tree.entries | entries,
                outside=(*tree.outside, target, *inner.outside),
            )
    return tree
