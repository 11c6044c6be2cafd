"""This module finds the cause in the output of a failed command, and says what to do about it."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from buildctl.builders import clang, packages
from buildctl.builders.object_cache.server import COMPILED, REUSED, SUMMARY
from buildctl.isolation import sandbox
from buildctl.isolation.world import World
from buildctl.recipe.step import Step

_MAX_LINES = 30
_MAX_COLUMNS = 500
_FIRST_SIGN = re.compile(
    r"CMake Error|\berror\b[: ]|\bError:|undefined reference|^Traceback|^ERROR|^Killed"
)
_NINJA_STATUS = re.compile(r"\[\d+/\d+\] |ninja: build stopped")
_PATH = re.compile(r"""(?<![\w.:/])/[\w.+-]+(?:/[\w.+@-]+)+|(?<=["'])/[^"'\n]+(?=["'])""")
_SUBMODULE = re.compile(r"(?m)^\s*path\s*=\s*(.+?)\s*$")
_MISSING_PACKAGE = re.compile(
    r'Could NOT find ([\w+-]+)|configuration\s+file\s+provided\s+by\s+"([\w.+-]+)"'
)
_WARNING_AS_ERROR = re.compile(r"error: .*\[-Werror(?:=|,-W)([\w+-]+)=?\]")
_UNKNOWN_INTEGER = re.compile(
    r"error: (.u?int\d+_t. (does not name|was not declared|has not been declared)"
    r"|(unknown type name|use of undeclared identifier) .u?int\d+_t)"
)
_COMPILER_ERROR = re.compile(r"(?m)(:\d+:\d+|^clang\S*): error: ")

# These signs count wherever they are printed near the end.
_SURE_SIGNS = {
    r"buildctl's clang lacks": clang.USE_GCC,
    r"No space left on device|Disk quota exceeded": (
        "the disk is full: free some space, or run `buildctl gc`"
    ),
    r"Killed signal terminated|\[code=137\]|^Killed|virtual memory exhausted|out of memory": (
        "a compiler was killed, most likely for lack of memory: run again with fewer --jobs"
    ),
    r"(?i)a build has no network|resolve (host|proxy)|Network is unreachable|name resolution": (
        "a build has no network, so that it is the same every time: make the download one of the"
        " recipe's `sources`"
    ),
}
# These also come from probes that may well fail, so they count only in the error itself.
_SIGNS_IN_THE_ERROR = {
    r"Read-only file system": (
        "a build may write only in its own folders: point that output at $(build) or $(install)"
    ),
    r"is not a full path": (
        "list the compiler and its sysroot under the platform's `toolchain.folders`"
    ),
    r"command not found|: not found$|Could not find \w+ using the following": (
        "a build has only a short list of this machine's programs:"
        " name others under `packages: {conda: [...]}`"
    ),
    r"ModuleNotFoundError: No module named": (
        "a build's Python has only the packages that the recipe names:"
        " add the one with this module, and those that it needs, under `packages: {pypi: [...]}`"
    ),
    r"Exec format error|cannot execute binary file": (
        "the build ran a program that was compiled for the platform, and not for this machine:"
        " make it a recipe of its own under `tools`, and have the project run that one from PATH"
    ),
    r"file in wrong format|Relocations in generic ELF|\) is incompatible with": (
        "that file is for another CPU, and a nested build compiles for this machine by default:"
        " hand it -DCMAKE_TOOLCHAIN_FILE=${CMAKE_TOOLCHAIN_FILE} or, if it does not use CMake,"
        " ${CMAKE_C_COMPILER}"
    ),
}


def excerpt(output: str) -> str:
    """Return the few lines of a command's output that show why it failed."""
    lines = [
        line for line in output.splitlines() if not line.startswith((COMPILED, REUSED, SUMMARY))
    ]
    lines = _first_failed_edge(lines) or lines
    start = max(len(lines) - _MAX_LINES, 0)
    if start or not lines or not lines[0].startswith("FAILED: "):
        for number, line in enumerate(lines):
            if _FIRST_SIGN.search(line):
                # A compiler says first through which headers it came to the error.
                context = 0 if "CMake Error" in line else 3
                start = max(number - context, 0)
                break
    shown = [line[:_MAX_COLUMNS] for line in lines[start:] if line.strip()]
    return "\n".join(shown[:_MAX_LINES])


def remedy(world: World, error: str, output: str) -> str:
    """Return what to do about an error, or nothing if that is not known."""
    if world.bubblewrap:
        for path in map(Path, _PATH.findall(error)):
            if os.path.isfile(path) and sandbox.is_hidden(path, world.in_place):  # noqa: PTH113
                return (
                    f"the sandbox hides {path}, which is not declared: make it one of the recipe's"
                    " `sources` or, for a compiler or a sysroot, list it under the platform's"
                    " `toolchain.folders`"
                )
    if f"{world.root}/home/" in error:
        return (
            "a build has an empty home folder of its own:"
            " make the file that it wants one of the recipe's `sources`"
        )
    for signs, text in ((_SURE_SIGNS, error + output[-4000:]), (_SIGNS_IN_THE_ERROR, error)):
        for sign, advice in signs.items():
            if re.search(sign, text, re.MULTILINE):
                return advice
    missing = missing_packages(error)
    if missing:
        advice = packages.how_to_get(missing[0])
        return f"a build does not see this machine's {missing[0]}: {advice}"
    return ""


def missing_packages(output: str) -> list[str]:
    """Return the packages that CMake says it has not found."""
    return list(dict.fromkeys(map("".join, _MISSING_PACKAGE.findall(output))))


def compile_error(step: Step, error: str) -> str:
    """Return what may help with an error that a compiler has found in a source."""
    warning = _WARNING_AS_ERROR.search(error)
    if warning:
        return (
            "the project makes an error of a warning that its authors' compiler may not give:"
            f" to build all the same, add `cmake: {{flags: [-Wno-error={warning[1]}]}}`"
        )
    if _UNKNOWN_INTEGER.search(error):
        return (
            "the project counts on other headers to include <stdint.h>, which newer ones do not:"
            " add `cmake: {flags: [-include, stdint.h]}`"
        )
    if step.recipe.compiler == "clang" and _COMPILER_ERROR.search(error):
        return (
            "this was compiled with clang, which refuses some code and flags that gcc takes:"
            " a build with --compiler gcc shows whether that is the cause"
        )
    return ""


def empty_submodules(world: World, step: Step, folders: Mapping[str, Path]) -> Iterator[str]:
    """Yield a line for each source that lacks some of its git submodules."""
    for name, seen in folders.items():
        top = world.real(seen)
        empty = []
        for listing in sorted(top.rglob(".gitmodules")):
            if listing.is_symlink() or not listing.is_file():
                continue
            for path in _SUBMODULE.findall(listing.read_text(errors="replace")):
                if not any((listing.parent / path).glob("*")):
                    empty.append(str((listing.parent / path).relative_to(top)))
        advice = "run `git submodule update --init --recursive` in it"
        if step.recipe.sources[name].git:
            advice = "add those that the build needs to its `submodules`, or remove that list"
        if empty:
            yield f"the source `{name}` lacks the submodules {', '.join(empty[:10])}: {advice}"


def _first_failed_edge(lines: list[str]) -> list[str]:
    """Return what Ninja printed for the first command that failed."""
    for number, line in enumerate(lines):
        if line.startswith("FAILED: "):
            found = [line]
            # The next line is the command itself, which is long, and is in the log.
            for later in lines[number + 2 :]:
                if _NINJA_STATUS.match(later):
                    break
                found.append(later)
            return found
    return []
