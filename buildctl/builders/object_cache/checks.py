"""This module lets the cache remember CMake's checks, which make up most of configuring.

CMake compiles and links each check under random names. The cache keeps everything about a check
with fixed names of the same length in their place.
"""

import re

from buildctl.builders.object_cache.command import CompileCommand
from buildctl.builders.object_cache.dependencies import FileSystem

_FOLDER = re.compile(r"/CMakeFiles/(CMakeScratch/TryCompile-\w{6}|CMakeTmp|[^/]+/CompilerId\w+)$")
_RANDOM_NAMES = {
    re.compile(r"TryCompile-\w{6}"): b"TryCompile-~~~~~~",
    re.compile(r"cmTC_[0-9a-f]{5}"): b"cmTC_~~~~~",
}
# Neither lack of memory nor lack of disk is ever reported in these ways.
_FAULT_OF_CODE = re.compile(rb"(?m)^[^\s:]+:\d+:\d+: error: |: undefined reference to ")


def is_check(command: CompileCommand) -> bool:
    """Tell whether CMake runs the command to learn about the compiler."""
    return _FOLDER.search(command.cwd) is not None


def is_certain_failure(messages: bytes) -> bool:
    """Tell whether a check has failed in a way in which it always will."""
    return _FAULT_OF_CODE.search(messages) is not None and b"Assembler messages" not in messages


def links_only_known_files(command: CompileCommand, files: FileSystem) -> bool:
    """Tell whether a link reads nothing but the check's own objects and the toolchain."""
    has_own_sysroot = "-conda-linux-gnu-" in command.words[0] or any(
        word.startswith("--gcc-toolchain=") for word in command.words
    )
    if not (files.is_pinned(command.sysroot) if command.sysroot else has_own_sysroot):
        return False
    # Any other file may be a script, which names further ones.
    libraries = [path for path in command.linked_files if not path.endswith(".o")]
    is_pinned = all(map(files.is_pinned, [*libraries, *command.library_folders]))
    return is_pinned and not command.is_link_time_optimised


class RandomNames:
    """These are the random names of one command. Any but a check has none."""

    def __init__(self, command: CompileCommand) -> None:
        self._pairs: list[tuple[bytes, bytes]] = []
        if is_check(command):
            for pattern, fixed in _RANDOM_NAMES.items():
                found = pattern.search(command.output)
                if found:
                    self._pairs.append((found[0].encode(), fixed))

    def hide(self, content: bytes) -> bytes:
        """Replace the random names with the fixed ones."""
        for random, fixed in self._pairs:
            content = content.replace(random, fixed)
        return content

    def show(self, content: bytes) -> bytes:
        """Replace the fixed names with the random ones."""
        for random, fixed in self._pairs:
            content = content.replace(fixed, random)
        return content
