"""Chooses among published bundles. Where it would have to guess a platform or a chip, it asks."""

import itertools
import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field

from buildctl.core.errors import UsageError, suggest
from buildctl.recipe import build_types, catalog, compilers, options
from buildctl.recipe.decoding import BOOLEANS
from buildctl.remotes import versions
from buildctl.remotes.index import IndexRecord
from buildctl.remotes.remote import Remote

_MAX_TITLES_SHOWN = 15
_SHORTENED_VARIANT = re.compile(r".*-[0-9a-f]{8}")


@dataclass(frozen=True)
class BundleQuery:
    """A bundle query holds what the user asked for. An empty field matches anything."""

    version: str = ""
    pre: bool = False
    """If this is set, a pre-release may be the newest."""
    platform: str = ""
    os: str = ""
    arch: str = ""
    options: Mapping[str, str] = field(default_factory=dict)
    digest: str = ""

    def __str__(self) -> str:
        flags = []
        for name in ("version", "platform", "os", "arch", "digest"):
            if getattr(self, name):
                flags.append(f"--{name} {getattr(self, name)}")
        flags += [f"-o {name}={value}" for name, value in self.options.items()]
        return " ".join(flags)

    def matches(self, record: IndexRecord) -> bool:
        """Tell whether a bundle has everything that was asked for."""
        return (
            self.version in ("", record.version, f"{record.version}-r{record.revision}")
            and self.platform in ("", record.platform)
            and self.os in ("", record.os)
            and self.arch in ("", record.arch)
            and self.digest in ("", record.sha256)
            and all(_has_option(record, name, value) for name, value in self.options.items())
        )


def parse_digest(text: str) -> str:
    """Return a sha256 that the user gave as 64 lower-case digits."""
    digest = text.strip().lower().removeprefix("sha256:")
    if not re.fullmatch(r"[0-9a-f]{64}", digest):
        raise UsageError(
            f"`{text}` is not a sha256 digest",
            remedy="`buildctl published URL --json` gives all 64 digits",
        )
    return digest


def platform_name(given: str) -> str:
    """Spell `linux-arm64` as `linux-aarch64`. Any other name may be the publisher's own board."""
    system, _, arch = given.lower().partition("-")
    if system not in ("linux", "android"):
        return given
    try:
        return f"{system}-{catalog.architecture(arch)}"
    except UsageError:
        return given


def records_of(remote: Remote, name: str, version: str) -> list[IndexRecord]:
    """Return the records of a recipe that the remote must have, with any of that version."""
    records = []
    if name:
        # If nothing has that version, the error is to list the versions that there are.
        records = remote.records(name, version) or remote.records(name)
    if not records:
        remedy = suggest(name, {record.name for record in remote.records()})
        raise UsageError(f"{remote.url} has no bundle named `{name}`", remedy=remedy)
    return records


def matching(records: Sequence[IndexRecord], query: BundleQuery, url: str) -> list[IndexRecord]:
    """Return those of one recipe's records that match the query. There must be at least one."""
    found = list(filter(query.matches, records))
    if not found:
        brief = f"{url} has no {records[0].name} for {query}"
        raise _cannot_choose(brief, records, "ask for one of these")
    return found


def choose(
    records: Sequence[IndexRecord], query: BundleQuery, withdrawn: Container[str], url: str
) -> IndexRecord:
    """Return the newest matching bundle that has the default of each option not asked for."""
    found = matching(records, query, url)
    if query.digest:
        return found[0]
    # The platform is settled first, so that a withdrawal never leads to another platform's bundle.
    found = _of_one_platform(found, query, url)
    found = _with_default_options(found, query, url)
    current = [record for record in found if record.sha256 not in withdrawn]
    if query.version:
        return oldest_first(current or found)[-1]

    name = found[0].name
    if not current:
        brief = f"every {name} that matches in {url} was withdrawn"
        raise _cannot_choose(brief, found, "name one with --version if you must have it")
    admitted = [each for each in current if query.pre or not versions.is_prerelease(each.version)]
    if not admitted:
        brief = f"{url} has only pre-releases of {name}"
        raise _cannot_choose(brief, current, "add --pre, or name one with --version")
    return oldest_first(admitted)[-1]


def oldest_first(records: Sequence[IndexRecord]) -> list[IndexRecord]:
    """Sort records by version and then by revision."""
    return sorted(
        records, key=lambda each: (versions.sort_key(each.version), each.revision, each.title)
    )


def _of_one_platform(found: list[IndexRecord], query: BundleQuery, url: str) -> list[IndexRecord]:
    if query.arch or query.os:
        # As in `build`, Linux comes first, and a board only if there is nothing else.
        found = [record for record in found if record.os == "linux"] or found
        found = [record for record in found if record.has_built_in_platform] or found
    if len({record.platform for record in found}) > 1:
        brief = f"{url} has {found[0].name} for several platforms"
        raise _cannot_choose(brief, found, "choose with --arch, --os or --platform")
    return found


def _with_default_options(
    found: list[IndexRecord], query: BundleQuery, url: str
) -> list[IndexRecord]:
    plain = [record for record in found if _differs_only_in(record, query.options)]
    if plain:
        return plain
    newest = oldest_first(found)[-1]
    flags = []
    for name, value in newest.options.items():
        if name not in query.options and _spellings_in(newest, name):
            flags.append(f"-o {name}={value}")
    choice = " ".join(flags) or f"--digest {newest.sha256}"
    brief = f"{url} has {newest.name} only with options that were not asked for"
    raise _cannot_choose(brief, found, f"choose one; for the first, add {choice}")


def _differs_only_in(record: IndexRecord, names: Mapping[str, str]) -> bool:
    """Tell whether every option of a bundle has its default, but for some of those named.

    No record or manifest holds the defaults. But the variant spells out what differs from them, so
    the answer is yes if these options alone can spell it.
    """
    choices = [["", *_spellings_in(record, name)] for name in names]
    for spellings in itertools.product(*choices):
        spelt = {name: text for name, text in zip(names, spellings, strict=True) if text}
        if options.variant(spelt) == record.variant:
            return True
    return False


def _spellings_in(record: IndexRecord, name: str) -> list[str]:
    """Return the spellings of an option and its value that the bundle's variant may hold."""
    value = record.options[name]
    spellings = [f"{name}_{value}"]
    if name in (build_types.OPTION, compilers.OPTION):
        spellings.append(value.lower())
    if value == "true":
        spellings.append(name)
    if value == "false":
        spellings.append(f"no-{name}")
    if _SHORTENED_VARIANT.fullmatch(record.variant):
        return spellings
    return [text for text in spellings if f"-{text}-" in f"-{record.variant}-"]


def _has_option(record: IndexRecord, name: str, value: str) -> bool:
    published = record.options.get(name)
    if published in ("true", "false"):
        return BOOLEANS.get(value.lower()) == BOOLEANS[published]
    if published and name == build_types.OPTION:
        return value.lower() == published.lower()
    return value == published


def _cannot_choose(brief: str, records: Sequence[IndexRecord], remedy: str) -> UsageError:
    titles = [record.title for record in reversed(oldest_first(records))]
    lines = titles[:_MAX_TITLES_SHOWN]
    if len(titles) > len(lines):
        lines.append(f"and {len(titles) - len(lines)} more, which `buildctl published` lists")
    return UsageError(brief, detail="\n".join(lines), remedy=remedy)
