"""Downloads that a project makes while configuring: fetched ahead by their own hash, and then read from disk."""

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
_HASH = re.compile(r"(?i)\bSHA256=([0-9a-f]{64})\b")
_SET = re.compile(r'(?im)^\s*set\s*\(\s*(\w+)\s+"?([^\s"()]+)"?')


def serve(context: Context, file: Path, name: str, folder: Path, seen_folder: Path) -> None:
    """Fetch what the CMake file pins into the folder, and make the file name those copies."""
    text = file.read_text(errors="surrogateescape")
    variables = dict(_SET.findall(text))
    served = 0

    def filled(word: str) -> str:
        for _ in range(3):
            word = re.sub(r"\$\{(\w+)\}", lambda match: variables.get(match[1], match[0]), word)
        return word

    def rewrite(command: re.Match[str]) -> str:
        nonlocal served
        words = list(re.finditer(r'"[^"]*"|[^\s()]+', command[0]))
        addresses = [
            word for word in words if filled(word[0]).strip('"').startswith(("http://", "https://"))
        ]
        if not (addresses and (pinned := _HASH.search(filled(command[0])))):
            return command[0]
        urls = [filled(word[0]).strip('"') for word in addresses]
        copy = (
            folder / pinned[1].lower()[:16] / re.sub(r"[^\w.+-]", "_", downloads.file_name(urls[0]))
        )
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(downloads.fetch(context, urls, pinned[1]), copy)
        served += 1
        copy = seen_folder / copy.relative_to(folder)
        local = copy.as_uri() if command[0].lower().startswith("file") else copy
        return f'{command[0][: addresses[0].start()]}"{local}"{command[0][addresses[-1].end() :]}'

    file.write_text(_COMMAND.sub(rewrite, text), errors="surrogateescape")
    if not served:
        raise UsageError(
            f"{name} has no download that is pinned by SHA256",
            place=place_of(name),
            remedy="make what it downloads a source of the recipe, and pass its folder in `cmake.defines`",
        )
