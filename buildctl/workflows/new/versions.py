"""This module finds a project's version, where its `project()` states none."""

import re
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from buildctl.core import process
from buildctl.inputs import git

if TYPE_CHECKING:
    from buildctl.engine.trial.running import Trial

_VERSION = re.compile(r"[0-9][A-Za-z0-9_.+~-]{0,63}")
_VERSION_FILES = ("VERSION", "VERSION.txt", "VERSION_NUMBER", "version.txt")
_ONLY_ZEROS = re.compile(r"[0.]+\D*")
# These are like lz4-1.9.4, curl-8_5_0, re2-2024-07-02, llama.cpp-b6000 and xz_5.4+dfsg.orig.
_RELEASE = re.compile(
    r"(?i)(?:(?P<name>.+?)[-_])??(?P<letter>[vbr]?)"
    r"(?P<version>\d+(?:[._-]\d+)*(?:[-.~]?(?:rc|alpha|beta|pre|post|dev|[a-z])\.?\d*)?"
    r"(?:~[\w.]+?)?)(?:\+[\w.+~-]*|\.orig|[-_.](?:src|source|stable|release))?"
)


def is_usable(version: str) -> bool:
    """Tell whether a text is a version, and not the 0.0.0 with which a project says it has none."""
    return bool(_VERSION.fullmatch(version)) and not _ONLY_ZEROS.fullmatch(version)


def split_release(text: str, *, is_release: bool) -> tuple[str, str]:
    """Return the name and the version in the name of a tag, an archive or a folder.

    A folder that need not be a release's, such as try-2, counts only with a dot or a letter.
    """
    parts = _RELEASE.fullmatch(text)
    if parts is None:
        return text, ""
    version = parts["version"].replace("_", ".")
    is_commit = len(version) > 6 and re.fullmatch(r"\d*[a-f]\d*|\d{9,}", version)
    if is_commit or not (is_release or parts["letter"] or "." in version):
        return text, ""
    return parts["name"] or "", version


def from_checkout(folder: Path) -> str:
    """Return the version in the tag that a git checkout is at, if it is at one."""
    if not (folder / ".git").exists():
        return ""
    command = ["git", "describe", "--tags", "--exact-match"]
    tag = process.run(command, env=git.environment(folder), cwd=folder, check=False).stdout
    return split_release(tag.strip(), is_release=True)[1]


def from_file(folder: Path) -> str:
    """Return the version in a file that holds nothing else, such as VERSION."""
    for name in _VERSION_FILES:
        path = folder / name
        if path.is_file() and not path.is_symlink():
            return path.read_text(errors="replace").strip().removeprefix("v")
    return ""


def from_trial(trial: "Trial") -> str:
    """Return the version that the project has put in its own variables or in its CMake package."""
    prefix = re.escape(trial.values.get("CMAKE_PROJECT_NAME", "")).replace(r"\-", ".")
    is_version = re.compile(rf"(?i){prefix}_(?:version(?:_(\w+))?|(\w+)_version)")
    parts: dict[str, str] = {}
    for name, *values in trial.trace.arguments_of("set"):
        named = is_version.fullmatch(name)
        if named and values:
            parts[(named[1] or named[2] or "").lower()] = values[0]
    numbers = [parts.get(part, "") for part in ("major", "minor", "patch")]
    candidates = [parts.get("", ""), parts.get("string", ""), ".".join(numbers).strip(".")]
    for words in trial.trace.arguments_of("write_basic_package_version_file"):
        # A dependency's package has a version too.
        if re.match(f"(?i){prefix}", Path(words[0]).name):
            candidates.append(dict(pairwise(words)).get("VERSION", ""))
    for candidate in candidates:
        if is_usable(candidate.removeprefix("v")):
            return candidate.removeprefix("v")
    return ""
