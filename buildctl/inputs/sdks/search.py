"""This module looks for an SDK on this machine, and says what is wrong with what it finds.

Nothing is fetched or hashed here.
"""

import glob
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from buildctl.core.errors import UsageError
from buildctl.core.files import expand_home
from buildctl.core.units import version_key
from buildctl.recipe.sdk import SdkDescription
from buildctl.recipe.text import place_of


@dataclass(frozen=True)
class Candidate:
    """This is a folder that may hold the SDK."""

    path: Path
    origin: str
    """This is the flag or variable that named it. It is empty for one of the usual folders."""
    version: str = ""
    fault: str = ""
    """This says why it will not do, as the end of a sentence about the folder."""


def parse_range(text: str) -> SpecifierSet:
    """Read a range such as `>=26,<30`. A bare `28` is any 28.x, and `*` or nothing is any."""
    bare = text.strip().removesuffix(".*")
    if bare == "*":
        specifiers = ""
    elif re.fullmatch(r"\d+(\.\d+)*", bare):
        specifiers = f"=={bare}.*"
    elif bare[:1].isdigit():
        specifiers = f"=={bare}"
    else:
        specifiers = text
    try:
        return SpecifierSet(specifiers)
    except InvalidSpecifier as cause:
        raise UsageError(
            f"`{text}` is not a range of versions",
            place=place_of(text),
            remedy='write it like ">=2.37,<3", or "*"',
        ) from cause


def range_fault(version: str, ranges: Sequence[str]) -> str:
    """Say which range the version lies outside of, or return "" if it fits all."""
    for wanted in ranges:
        allowed = parse_range(wanted)
        # CANN's releases are called 8.2.RC1 and the like.
        if allowed and not allowed.contains(version, prereleases=True):
            found = f"is version {version}" if version else "does not tell its version"
            return f"{found}, and {place_of(wanted) or 'the build'} wants {wanted}"
    return ""


def candidates(
    description: SdkDescription, ranges: Sequence[str], given: Path | None
) -> list[Candidate]:
    """Return the folder that the user named, or else all in the usual places, newest first."""
    if given is not None:
        return [examine(description, ranges, given, "--sdk")]
    for variable in description.variables:
        if os.environ.get(variable):
            return [examine(description, ranges, Path(os.environ[variable]), f"${variable}")]
    folders = set()
    for pattern in description.folders:
        expanded = os.path.expandvars(expand_home(pattern))
        for match in glob.glob(expanded):  # noqa: PTH207
            folders.add(Path(match).resolve())
    found = [examine(description, ranges, folder) for folder in sorted(folders) if folder.is_dir()]
    return sorted(found, key=lambda candidate: version_key(candidate.version), reverse=True)


def examine(
    description: SdkDescription, ranges: Sequence[str], folder: Path, origin: str = ""
) -> Candidate:
    """Check that a folder has the SDK's files, and a version that fits."""
    path = expand_home(folder).resolve()
    if not path.exists():
        return Candidate(path, origin, fault="does not exist")
    if not path.is_dir():
        return Candidate(path, origin, fault="is a file; unpack it first")
    version = _version(description, path)
    lacking = _lacking(description, path)
    if not lacking:
        return Candidate(path, origin, version, range_fault(version, ranges))
    fault = f"lacks {', '.join(lacking)}"
    whole_inside = [child for child in sorted(path.glob("*/")) if not _lacking(description, child)]
    if whole_inside:
        fault += f" (did you mean {whole_inside[-1]}?)"
    return Candidate(path, origin, version, fault)


def _lacking(description: SdkDescription, path: Path) -> list[str]:
    lacking = [pattern for pattern in description.files if not any(path.glob(str(pattern)))]
    if description.version and not _version(description, path):
        lacking.append(f"a version in {' or '.join(description.version.files)}")
    return list(dict.fromkeys(lacking))


def _version(description: SdkDescription, path: Path) -> str:
    if description.version is None:
        return ""
    for pattern in description.version.files:
        for file in filter(Path.is_file, sorted(path.glob(str(pattern)))):
            text = file.read_text("utf-8-sig", "replace")
            match = re.search(description.version.pattern, text, re.MULTILINE)
            if match:
                return ".".join(filter(None, match.groups()))
    return ""
