"""Orders releases by their versions, which may follow PEP 440, SemVer or neither."""

import re

from packaging.version import InvalidVersion, Version

from buildctl.core.units import version_key

_DATE = re.compile(r"\d{4}([-_]\d+)+")
_NUMBERS_AND_SUFFIX = re.compile(r"[vV]?(?P<numbers>\d+(?:\.\d+)*)?(?P<suffix>.*)")
_UNFINISHED = re.compile(
    r"(?<![a-z])(alpha|beta|canary|dev|nightly|pre|preview|rc|snapshot)(?![a-z])", re.IGNORECASE
)


def sort_key(text: str) -> tuple[Version, tuple[int, ...], str]:
    """Return what a version sorts by. The order of two versions never depends on a third."""
    return _nearest_standard_version(text), version_key(text), text


def is_prerelease(text: str) -> bool:
    """Tell whether a version comes before the final release of its number."""
    return _nearest_standard_version(text).is_prerelease


def _nearest_standard_version(text: str) -> Version:
    """Return the PEP 440 version that has the same place among releases."""
    if _DATE.fullmatch(text):
        return Version(re.sub("[-_]", ".", text))
    try:
        # Debian writes 1.0~rc1 for 1.0-rc1.
        return Version(re.sub("~(?=[a-zA-Z])", "-", text))
    except InvalidVersion:
        pass
    match = _NUMBERS_AND_SUFFIX.match(text)
    assert match, "every part of the pattern is optional"
    numbers = match["numbers"] or "0"
    # What follows a plus describes the build, and says nothing of how finished it is.
    suffix = match["suffix"].partition("+")[0]
    if suffix.startswith(("-", "~")) or _UNFINISHED.search(suffix):
        return Version(f"{numbers}.dev0")
    return Version(numbers)
