"""Looking for an SDK on this machine, and saying what is wrong with what is there. Nothing here fetches or hashes."""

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
    path: Path
    origin: str
    """The flag or variable that named it; empty for one of the usual folders."""
    version: str = ""
    fault: str = ""
    """Why it will not do, as the end of a sentence about its folder."""


def parse_range(text: str) -> SpecifierSet:
    """`>=26,<30`; a bare `28` is any 28.x; nothing, or `*`, is any version."""
    bare = text.strip().removesuffix(".*")
    try:
        if re.fullmatch(r"\d+(\.\d+)*", bare):
            return SpecifierSet(f"=={bare}.*")
        return SpecifierSet("" if bare == "*" else f"=={bare}" if bare[:1].isdigit() else text)
    except InvalidSpecifier as cause:
        raise UsageError(
            f"`{text}` is not a range of versions",
            place=place_of(text),
            remedy='write it like ">=2.37,<3", or "*"',
        ) from cause


def range_fault(version: str, ranges: Sequence[str]) -> str:
    for wanted in ranges:
        # CANN's releases are called 8.2.RC1 and the like.
        if (allowed := parse_range(wanted)) and not allowed.contains(version, prereleases=True):
            found = f"is version {version}" if version else "does not tell its version"
            return f"{found}, and {place_of(wanted) or 'the build'} wants {wanted}"
    return ""


def search(
    description: SdkDescription, ranges: Sequence[str], given: Path | None
) -> list[Candidate]:
    """The folder that the user named, or else every one in the usual places, newest first."""
    if given is not None:
        return [examine(description, ranges, given, "--sdk")]
    for variable in description.variables:
        if value := os.environ.get(variable):
            return [examine(description, ranges, Path(value), f"${variable}")]
    patterns = [os.path.expandvars(os.path.expanduser(folder)) for folder in description.folders]  # noqa: PTH111
    folders = {Path(match).resolve() for pattern in patterns for match in glob.glob(pattern)}  # noqa: PTH207
    found = [
        examine(description, ranges, folder, "") for folder in sorted(folders) if folder.is_dir()
    ]
    return sorted(found, key=lambda candidate: version_key(candidate.version), reverse=True)


def examine(
    description: SdkDescription, ranges: Sequence[str], folder: Path, origin: str
) -> Candidate:
    path = expand_home(folder).resolve()
    if not path.is_dir():
        return Candidate(
            path, origin, fault="is a file; unpack it first" if path.exists() else "does not exist"
        )
    version = _version(description, path)
    if lacking := _lacking(description, path):
        inner = [child for child in sorted(path.glob("*/")) if not _lacking(description, child)]
        hint = f" (did you mean {inner[-1]}?)" if inner else ""
        return Candidate(path, origin, version, f"lacks {', '.join(lacking)}{hint}")
    return Candidate(path, origin, version, range_fault(version, ranges))


def _lacking(description: SdkDescription, path: Path) -> list[str]:
    lacking = [pattern for pattern in description.files if not any(path.glob(str(pattern)))]
    if description.version and not _version(description, path):
        lacking.append(f"a version in {' or '.join(description.version.files)}")
    return list(dict.fromkeys(lacking))


def _version(description: SdkDescription, path: Path) -> str:
    if description.version is None:
        return ""
    for file in (
        file for pattern in description.version.files for file in sorted(path.glob(str(pattern)))
    ):
        text = file.read_text("utf-8-sig", "replace") if file.is_file() else ""
        if match := re.search(description.version.pattern, text, re.MULTILINE):
            return ".".join(filter(None, match.groups()))
    return ""
