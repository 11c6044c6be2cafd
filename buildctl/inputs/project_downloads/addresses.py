"""This module decides which addresses a project may fetch, and which mirror stands for each."""

import os
import re
from collections.abc import Iterable
from urllib.parse import unquote

from buildctl.core.errors import UsageError
from buildctl.recipe.text import place_of

MIRRORS = "BUILDCTL_DOWNLOAD_MIRRORS"

# The second form is git's short one for ssh. Neither can name a local file or be an option.
_ADDRESS = re.compile(
    r"(?P<server>(?:https?|ssh|git)://[\w*\[][^/?#\\\s]*(?=/|$)|\w[\w.-]*@[\w*][\w.*-]*:(?!:))"
    r"(?P<path>[^\\\s]*)"
)


def is_remote(address: str) -> bool:
    """Tell whether an address or a pattern names a server, and a path that stays where it says."""
    parts = _ADDRESS.fullmatch(address)
    if parts is None:
        return False
    path = unquote(parts["path"].partition("?")[0])
    return ".." not in re.split(r"[/\\;]", path)


def matches(address: str, patterns: Iterable[str]) -> bool:
    """Tell whether an address fits a pattern. A `*` in the server's name stays within that name."""
    if not is_remote(address):
        return False
    for pattern in patterns:
        parts = _ADDRESS.fullmatch(pattern)
        if parts:
            server = re.escape(parts["server"]).replace(r"\*", r"[\w.-]*")
            path = re.escape(parts["path"]).replace(r"\*", ".*")
            if re.fullmatch(server + path, address):
                return True
    return False


def pattern_for(address: str) -> str:
    """Return the pattern to suggest. A query often holds a signature, which changes each time."""
    return re.sub(r"\?.*", "?*", address)


def check_patterns(patterns: Iterable[str]) -> None:
    """Refuse a pattern that could match no address."""
    for pattern in patterns:
        if not is_remote(pattern):
            raise UsageError(
                f"`{pattern}` in `downloads` is no address on a server",
                place=place_of(pattern),
                remedy="write it like https://example.com/* or git@example.com:team/*",
            )


def mirrored(address: str) -> str:
    """Return the address at the user's mirror of it, or else the address itself."""
    for original, mirror in mirrors().items():
        if address.startswith(original):
            return mirror + address.removeprefix(original)
    return address


def mirrors() -> dict[str, str]:
    """Return the start of each mirror's addresses, under the start of those that it stands for."""
    found = {}
    for entry in os.environ.get(MIRRORS, "").split():
        original, _, mirror = entry.partition("=")
        if not (original and mirror):
            raise UsageError(
                f"{MIRRORS} has `{entry}`, which is not ORIGINAL=MIRROR",
                remedy="write it like https://github.com/=https://mirror.example.com/github/",
            )
        found[original] = mirror
    return found
