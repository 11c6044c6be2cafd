"""This module reads a compiler's command line, and tells whether its result may be cached.

Only flags that are known to read and write no further file are allowed. Any other takes the slow
way.
"""

import os
import re

_SOURCE = re.compile(r".*\.(c|cc|cpp|cxx|c\+\+|C|S|h|hh|hpp|hxx)")
_SEARCH_FLAGS = ("-I", "-iquote", "-isystem", "-idirafter", "-isysroot", "--sysroot=", "-Wa,-I")
_SEARCH_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")
_FLAGS_WITH_VALUE = (
    *("-o", "-x", "-D", "-U", "-I", "-iquote", "-isystem", "-idirafter", "-isysroot", "-include"),
    *("-imacros", "-MF", "-MT", "-MQ", "-target", "--param", "-Xclang"),
)
NO_TIMES_IN_HEADER = "-fno-pch-timestamp"
"""Without this, clang's precompiled headers hold the times of their files."""
_HARMLESS_FLAG = re.compile(
    r"""
    -c | -MD | -MMD | -MP | -w | -ansi | -pedantic.* | -pipe | -pthread | -nostdinc.*
    | -[DUO].* | -std=.* | -stdlib=.* | --param=.* | --target=.* | --gcc-toolchain=.*
    | -no-canonical-prefixes | -static-lib.* | -static | -rdynamic | -s | -Qunused-arguments
    | -W(?![ap],).* | -Wp,-[DU][^,]* | -Wa,(--noexecstack|-m[^,]*)
    | -g(?!split-dwarf|modules|en).*
    | -m(?!llvm|odule)(?!.*native).*
    | -fno-.*
    | -f( PIC | pic | PIE | pie | addrsig | align-.* | aligned-.* | associative-math
        | asynchronous-unwind-tables | builtin | cf-protection.* | char8_t | color-diagnostics
        | common | concepts | constexpr-.* | coroutines | cx-.* | data-sections
        | (debug|file|macro)-prefix-map=.* | diagnostics-(color|show).* | dollars-in-identifiers
        | exceptions | excess-precision=.* | fast-math | finite-math-only | float-store
        | fp-contract=.* | freestanding | function-sections | gnu89-inline | inline.*
        | lax-vector-conversions.* | lto(=.*)? | max-errors=.* | merge-all-constants
        | message-length=.* | ms-extensions | omit-frame-pointer | openmp(-simd)? | permissive
        | random-seed=.* | rounding-math | rtti | sanitize=.* | short-.* | (un)?signed-.*
        | sized-deallocation | stack-(clash-protection|protector.*) | strict-.* | template-.*
        | tls-model=.* | trapv | tree-.* | trivial-auto-var-init=.* | unroll-.*
        | unsafe-math-optimizations | unwind-tables | vect-.* | visibility.* | wrapv
    )
    """,
    re.VERBOSE | re.DOTALL,
)


class CompileCommand:
    """This is one run of a compiler. Its paths are absolute."""

    def __init__(self, words: list[str], cwd: str, environment: dict[str, str]) -> None:
        self.words = words
        self.cwd = cwd
        self.environment = environment
        self.sources: list[str] = []
        self.search_folders: list[str] = []
        self.forced_includes: list[str] = []
        self._values: dict[str, str] = {}
        self._has_unknown_flag = False
        self._read_words()
        for variable in _SEARCH_VARIABLES:
            for folder in filter(None, environment.get(variable, "").split(":")):
                self.search_folders.append(self.absolute(folder))

    @property
    def output(self) -> str:
        """Return the object file."""
        return self.absolute(self._values.get("-o", ""))

    @property
    def dependency_file(self) -> str:
        """Return where the build wants the list of headers, or nothing if it wants none."""
        return self._values.get("-MF", "") and self.absolute(self._values["-MF"])

    @property
    def is_cacheable(self) -> bool:
        """Tell whether the command makes one object of one source, and does nothing else."""
        wants_dependencies = "-MD" in self.words or "-MMD" in self.words
        return (
            "-c" in self.words
            and len(self.sources) == 1
            and self._values.get("-o", "-") not in ("-", os.devnull)
            and wants_dependencies == bool(self.dependency_file)
            and not self._has_unknown_flag
        )

    @property
    def makes_precompiled_header(self) -> bool:
        """Tell whether the command may write a precompiled header."""
        has_header = any(source.endswith((".h", ".hh", ".hpp", ".hxx")) for source in self.sources)
        is_precompiling = has_header or self._values.get("-x", "").endswith("-header")
        return is_precompiling and "-E" not in self.words

    @property
    def is_link_time_optimised(self) -> bool:
        """Tell whether the object holds intermediate code, which the linker assembles later."""
        choices = [word for word in self.words if word.startswith(("-flto", "-fno-lto"))]
        return bool(choices) and choices[-1] != "-fno-lto"

    def absolute(self, path: str) -> str:
        """Return a path as seen from the command's folder."""
        return os.path.join(self.cwd, path)

    def _read_words(self) -> None:
        remaining = iter(self.words[1:])
        for word in remaining:
            if word in _FLAGS_WITH_VALUE:
                self._take(word, next(remaining, ""))
            elif word.startswith(_SEARCH_FLAGS):
                flag = next(flag for flag in _SEARCH_FLAGS if word.startswith(flag))
                self._take(flag, word.removeprefix(flag))
            elif not word.startswith(("-", "@")) and _SOURCE.fullmatch(word):
                self.sources.append(self.absolute(word))
            elif not _HARMLESS_FLAG.fullmatch(word):
                self._has_unknown_flag = True

    def _take(self, flag: str, value: str) -> None:
        self._values[flag] = value
        if flag in ("-include", "-imacros"):
            self.forced_includes.append(value)
        elif flag == "-Xclang" and value != NO_TIMES_IN_HEADER:
            self._has_unknown_flag = True
        elif flag in _SEARCH_FLAGS:
            self.search_folders.append(self.absolute(value))
            # These spellings mean a folder within the sysroot, or hold further flags.
            if value.startswith(("=", "$", "-")) or "," in value:
                self._has_unknown_flag = True
