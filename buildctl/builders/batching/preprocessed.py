"""This module asks the preprocessor how far the lines of an opening can be precompiled.

A source is compiled as it is, after its precompiled header, so it meets the same lines again.
The probe therefore repeats all earlier lines after each new one, and nothing may come of that.
"""

import codecs
import os
import re
from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

from msgspec import Struct

from buildctl.builders.batching.seen_files import SeenFiles

_MARK = "buildctl_mark\n"
_LINE_MARKER = re.compile(rb"\n# \d[^\n]*")
_ENTERED = re.compile(rb'\n# \d+ "([^<\n][^\n]*)" 1( 3)?')
_MACRO = re.compile(rb"\n#(?:define (\w+)([^\n]*)|undef (\w+)[^\n]*)")
_PRAGMA = re.compile(rb"\n[ \t]*#pragma +([^\n]*)")
# A precompiled header need not hold what a pragma has set, so only these may stand in one.
_PASSING_PRAGMA = re.compile(
    rb"(?:GCC|clang) +(?:diagnostic|unroll|ivdep|loop|aarch64|arm|system_header)\b"
    rb"|(?:once|unroll|message|warning|region|endregion|omp +(?:simd|parallel|for))\b"
)
_PUSH_OR_POP = re.compile(
    rb"(?:GCC +visibility +|GCC +(?=\w+_options)|clang +attribute +|pack *\( *|float_control *\( *)"
    rb"(push|pop)"
)
_OPTION_PRAGMA = re.compile(rb"GCC +(?:target|optimize)\b")
# These mean something else in a file that is reached by another way.
_POSITIONAL = (b"__BASE_FILE__", b"__INCLUDE_LEVEL__")
_POSITIONAL_IN_PROJECT = re.compile(
    rb'include_next|define[^\n]*__has_include\s*\(\s*"|if\s+__COUNTER__'
)
_PUSHED_MACRO = re.compile(rb"pragma\s+(push|pop)_macro")
_ONLY_WORDS = re.sub(rb"\W", b" ", bytes(range(256)))


class Effect(Struct, array_like=True):
    """This is what one line of an opening does."""

    size: int
    """This counts the bytes of code and macros that it brings, and is 0 if it does nothing."""
    files: list[str]
    """These are the digests of the files that it reads."""
    guards: list[tuple[str, str]]
    """Each guard that was asked about stands here with the digest of a file that mentions it."""


class _FileFacts(NamedTuple):
    guards: list[str]
    is_positional: bool
    pushed_macros: int


def probe(lines: Sequence[str]) -> str:
    """Return the file to preprocess, with -dD."""
    parts = [""]
    for count, line in enumerate(lines, 1):
        parts += [line, *lines[:count]]
    return _MARK.join([*parts, ""])


def files_read(output: bytes) -> dict[str, bool]:
    """Return the files that the preprocessor has read, each with whether it is a system header."""
    found = {}
    for path, system_flag in _ENTERED.findall(output):
        found[os.fsdecode(codecs.escape_decode(path)[0])] = bool(system_flag)
    return found


class OutputReader:
    """This reads what the preprocessor has made of probes."""

    def __init__(self, files: SeenFiles, guards: Collection[str]) -> None:
        self._files = files
        self._guards = {guard.encode() for guard in guards}
        self._facts = cache(self._scan)

    def effects(self, output: bytes) -> list[Effect]:
        """Return the effect of each line, for as long as precompiling can change nothing."""
        before, *parts = output.split(_MARK.strip().encode())
        macros: dict[bytes, bytes] = {}
        _apply(before, macros)
        if any(word in before for word in _POSITIONAL):
            return []
        effects: list[Effect] = []
        # Nothing follows the last mark, unless the preprocessor has stopped in that part.
        while len(parts) > len(effects) + 2:
            first, *repeats = parts[: len(effects) + 2]
            del parts[: len(effects) + 2]
            effect = self._effect(first, macros)
            if effect is None or any(_apply(repeat, macros) for repeat in repeats):
                break
            effects.append(effect)
        return effects

    def _effect(self, part: bytes, macros: dict[bytes, bytes]) -> Effect | None:
        effect = Effect(_apply(part, macros), [], [])
        pushed_macros = 0
        for path, is_system in files_read(part).items():
            facts = self._facts(path, is_system)
            if facts.is_positional or not self._files.has(path):
                return None
            pushed_macros += facts.pushed_macros
            digest = self._files.digest(path)
            effect.files.append(digest)
            effect.guards += [(guard, digest) for guard in facts.guards]
        return None if pushed_macros or _has_lasting_pragma(part) else effect

    def _scan(self, path: str, is_system: bool) -> _FileFacts:
        text = self._files.read(path).replace(b"\\\n", b"")
        is_positional = any(word in text for word in _POSITIONAL)
        if not is_system and _POSITIONAL_IN_PROJECT.search(text):
            is_positional = True
        guards = sorted(self._guards.intersection(text.translate(_ONLY_WORDS).split()))
        verbs = _PUSHED_MACRO.findall(text)
        pushed_macros = verbs.count(b"push") - verbs.count(b"pop")
        return _FileFacts([guard.decode() for guard in guards], is_positional, pushed_macros)


def _apply(part: bytes, macros: dict[bytes, bytes]) -> int:
    """Bring the macros up to date. Return the size of a part, or 0 if it changes nothing."""
    text = _LINE_MARKER.sub(b"", part)
    changes = {}
    for defined, definition, undefined in _MACRO.findall(text):
        changes[defined or undefined] = defined and b"=" + definition
    is_same = all(macros.get(name, b"") == value for name, value in changes.items())
    macros.update(changes)
    if is_same and not _MACRO.sub(b"", text).strip():
        return 0
    return len(text)


def _has_lasting_pragma(part: bytes) -> bool:
    pushed: list[bytes] = []
    for pragma in _PRAGMA.findall(part):
        stack = _PUSH_OR_POP.match(pragma)
        if stack and stack[1] == b"push":
            pushed.append(pragma)
        elif stack and pushed:
            pushed.pop()
        elif _OPTION_PRAGMA.match(pragma):
            if not any(b"push_options" in each for each in pushed):
                return True
        elif not _PASSING_PRAGMA.match(pragma):
            return True
    return bool(pushed)
