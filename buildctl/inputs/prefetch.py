"""This module fetches ahead what a project would download while it configures.

Each file is fetched by the project's own hash, and the project then reads it from disk.
"""

import re
import shutil
from pathlib import Path

from buildctl.core.errors import UsageError
from buildctl.inputs import downloads
from buildctl.recipe.text import place_of
from buildctl.store.context import Context

_COMMAND = re.compile(
    r"(?is)\b(?:ExternalProject_Add|FetchContent_Declare|FetchContent_Populate|file)\s*\([^()]*\)"
)
_WORD = re.compile(r'"[^"]*"|[^\s()]+')
_HASH = re.compile(r"(?i)\bSHA256=([0-9a-f]{64})\b")
_SET = re.compile(r'(?im)^\s*set\s*\(\s*(\w+)\s+"?([^\s"()]+)"?')
_MAX_INDIRECTIONS = 3


def serve(context: Context, file: Path, name: str, folder: Path, seen_folder: Path) -> None:
    """Fetch what the CMake file pins into the folder, and make the file name those copies.

    `seen_folder` is the path that the folder has for the build.
    """
    text = file.read_text(errors="surrogateescape")
    variables = dict(_SET.findall(text))
    served: list[Path] = []

    def rewrite(match: re.Match[str]) -> str:
        command = match[0]
        addresses = _addresses_in(command, variables)
        pinned = _HASH.search(_expand(command, variables))
        if not (addresses and pinned):
            return command
        copy = _fetch_into(context, folder, list(addresses.values()), pinned[1])
        served.append(copy)
        replacement = str(seen_folder / copy)
        if command.lower().startswith("file"):
            replacement = (seen_folder / copy).as_uri()
        start, _ = min(addresses)
        _, end = max(addresses)
        return f'{command[:start]}"{replacement}"{command[end:]}'

    file.write_text(_COMMAND.sub(rewrite, text), errors="surrogateescape")
    if not served:
        raise UsageError(
            f"{name} has no download that is pinned by SHA256",
            place=place_of(name),
            remedy="make what it downloads a source of the recipe, "
            "and pass its folder in `cmake.defines`",
        )


def _addresses_in(command: str, variables: dict[str, str]) -> dict[tuple[int, int], str]:
    """Return each address under the start and end of the word that gives it."""
    addresses = {}
    for word in _WORD.finditer(command):
        value = _expand(word[0], variables).strip('"')
        if value.startswith(("http://", "https://")):
            addresses[word.span()] = value
    return addresses


def _fetch_into(context: Context, folder: Path, urls: list[str], sha256: str) -> Path:
    """Copy the download into the folder, and return its path within that."""
    safe_name = re.sub(r"[^\w.+-]", "_", downloads.file_name(urls[0]))
    copy = folder / sha256.lower()[:16] / safe_name
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(downloads.fetch(context, urls, sha256), copy)
    return copy.relative_to(folder)


def _expand(text: str, variables: dict[str, str]) -> str:
    for _ in range(_MAX_INDIRECTIONS):
        text = re.sub(r"\$\{(\w+)\}", lambda use: variables.get(use[1], use[0]), text)
    return text
