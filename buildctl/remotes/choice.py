"""Choosing among published bundles. Where it would have to guess a platform or a chip, it asks."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from packaging.version import InvalidVersion, Version

from buildctl.core.errors import UsageError
from buildctl.core.units import version_key
from buildctl.recipe.checking import BOOLEANS
from buildctl.remotes.index import Entry

_SHOWN = 15


@dataclass(frozen=True)
class Wish:
    """An empty field takes anything."""

    version: str = ""
    platform: str = ""
    os: str = ""
    arch: str = ""
    options: Mapping[str, str] = field(default_factory=dict)
    digest: str = ""

    def __str__(self) -> str:
        flags = [
            f"--{name} {value}" for name, value in vars(self).items() if value and name != "options"
        ]
        return " ".join([*flags, *(f"-o {name}={value}" for name, value in self.options.items())])

    def admits(self, entry: Entry) -> bool:
        return (
            self.version in ("", entry.version, f"{entry.version}-r{entry.revision}")
            and self.platform in ("", entry.platform)
            and self.os in ("", entry.os)
            and self.arch in ("", entry.arch)
            and entry.sha256.startswith(self.digest)
            and all(_same(value, entry.options.get(name)) for name, value in self.options.items())
        )


def digest(text: str) -> str:
    if not (match := re.fullmatch(r"(?:sha256:)?([0-9a-f]{64})", text.strip().lower())):
        raise UsageError(
            f"`{text}` is not a sha256 digest",
            remedy="`buildctl published URL --json` gives all 64 digits",
        )
    return match[1]


def choose(entries: Sequence[Entry], wish: Wish, url: str) -> Entry:
    """The newest of one recipe's bundles that is as wished, with defaults for the options that the wish leaves out."""
    name = entries[0].name
    found = [entry for entry in entries if wish.admits(entry)]
    if not found:
        raise _unclear(f"{url} has no {name} for {wish}", entries, "ask for one of these")
    if wish.digest:
        return found[0]
    if wish.arch or wish.os:
        # As in `build`: Linux first, and a board only when it is named or there is nothing else.
        found = [entry for entry in found if entry.os == "linux"] or found
        found = [entry for entry in found if entry.platform == f"{entry.os}-{entry.arch}"] or found
    if len({entry.platform for entry in found}) > 1:
        raise _unclear(
            f"{url} has {name} for several platforms",
            found,
            "choose with --arch, --os or --platform",
        )
    if plain := [entry for entry in found if set(entry.chosen) <= wish.options.keys()]:
        return oldest_first(plain)[-1]
    flags = " ".join(
        f"-o {option}=VALUE"
        for option in oldest_first(found)[-1].chosen
        if option not in wish.options
    )
    raise _unclear(
        f"{url} has {name} only with options that were not asked for", found, f"choose with {flags}"
    )


def oldest_first(entries: Sequence[Entry]) -> list[Entry]:
    try:
        return sorted(
            entries, key=lambda entry: (Version(entry.version), entry.revision, entry.title)
        )
    except InvalidVersion:
        return sorted(
            entries,
            key=lambda entry: (
                version_key(entry.version),
                entry.version,
                entry.revision,
                entry.title,
            ),
        )


def _same(given: str, published: str | None) -> bool:
    if published in ("true", "false"):
        return BOOLEANS.get(given.lower()) == BOOLEANS[published]
    return given == published


def _unclear(brief: str, entries: Sequence[Entry], remedy: str) -> UsageError:
    lines = [entry.title for entry in reversed(oldest_first(entries))]
    more = (
        [f"and {len(lines) - _SHOWN} more, which `buildctl published` lists"]
        if len(lines) > _SHOWN
        else []
    )
    return UsageError(brief, detail="\n".join(lines[:_SHOWN] + more), remedy=remedy)
