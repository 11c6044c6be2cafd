"""This module finds the names that `__has_include` may have asked for, which no compiler lists."""

import os
import re
from collections.abc import Callable
from typing import NamedTuple

_OPERATOR = rb"__has_(?:include|include_next|embed)"
_ARGUMENT = rb"\b[\s\\]*\([\s\\]*(?:[<\"]([^>\"\n]+))?"
_PROBE = re.compile(_OPERATOR + _ARGUMENT)
_STAND_IN = re.compile(rb"#\s*define\s+__has_\w+")
_ALIAS = re.compile(rb"#\s*define\s+\w+\s+__has_(?:include|embed)\w*+(?![\s\\]*\()")
# Many libraries ask through a macro that only hands its argument on, such as FMT_HAS_INCLUDE.
_WRAPPER = re.compile(rb"#\s*define\s+(\w+)\((\w+)\)\s+" + _OPERATOR + rb"\(\2\)(?=[ \t]*\r?\n)")
_NO_USE = rb"(?:#\s*(?:define|undef|ifn?def)\s+|\bdefined[\s(]*)"
_MACRO = re.compile(rb"(?:#\s*define\s+|-D\s*)(\w+)(?![\w(])")


class Probed(NamedTuple):
    """This is what some code may have asked for."""

    names: set[bytes]
    is_by_macro: bool
    """If this is set, macros make further names, which cannot be known."""
    wrappers: set[bytes]


class Probes:
    """This searches each version of a file only once."""

    def __init__(self) -> None:
        self._direct: dict[str, Probed] = {}
        self._wrapped: dict[tuple[str, bytes], Probed] = {}
        self._macros: dict[str, set[bytes]] = {}

    def asked_by(self, texts: dict[str, Callable[[], bytes]]) -> tuple[set[str], bool]:
        """Return the names that one compile may have asked for, and whether macros made others.

        Each of its texts is given as a function that reads it, under a name for its version.
        """
        found = []
        for version, read in texts.items():
            if version not in self._direct:
                self._direct[version] = _direct_probes(read())
            found.append(self._direct[version])
        wrapped = []
        for wrapper in set[bytes]().union(*(each.wrappers for each in found)):
            for version, read in texts.items():
                if (version, wrapper) not in self._wrapped:
                    self._wrapped[version, wrapper] = _uses_of(wrapper, read())
                wrapped.append(self._wrapped[version, wrapper])
        names = set[bytes]().union(*(each.names for each in found + wrapped))
        is_by_macro = any(each.is_by_macro for each in found + wrapped)
        return set(map(os.fsdecode, names)), is_by_macro or self._has_macro_in(wrapped, texts)

    def _has_macro_in(self, wrapped: list[Probed], texts: dict[str, Callable[[], bytes]]) -> bool:
        """On its way through a wrapper, each word of a name is replaced if it is a macro."""
        names = b" ".join(name for each in wrapped for name in each.names)
        words = set(re.findall(rb"\w+", names))
        for version, read in texts.items() if words else ():
            if version not in self._macros:
                self._macros[version] = set(_MACRO.findall(read()))
            if not words.isdisjoint(self._macros[version]):
                return True
        return False


def _direct_probes(text: bytes) -> Probed:
    if b"__has_include" not in text and b"__has_embed" not in text:
        return Probed(set(), False, set())
    wrappers = {name for name, _ in _WRAPPER.findall(text)}
    text = _STAND_IN.sub(b"", _WRAPPER.sub(b"", text))
    names = set(_PROBE.findall(text))
    return Probed(names - {b""}, b"" in names or _ALIAS.search(text) is not None, wrappers)


def _uses_of(wrapper: bytes, text: bytes) -> Probed:
    if wrapper not in text:
        return Probed(set(), False, set())
    text = re.sub(_NO_USE + wrapper + rb"\b", b"", text)
    # Where no name follows, another macro may supply one.
    names = set(re.findall(rb"\b" + wrapper + rb"\b(?:" + _ARGUMENT + rb")?", text))
    return Probed(names - {b""}, b"" in names, set())
