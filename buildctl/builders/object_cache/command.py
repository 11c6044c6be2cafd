"""This module reads a compiler's command line, and tells whether its result may be cached.

Only flags that are known to read and write no further file are allowed. Any other takes the slow
way.
"""

import os

from buildctl.builders.object_cache import flags

NO_TIMES_IN_HEADER = "-fno-pch-timestamp"
"""Without this, clang's precompiled headers hold the times of their files."""

_HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx")
_SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".c++", ".C", ".S", *_HEADER_SUFFIXES)
_SEARCH_FLAGS = ("-I", "-iquote", "-isystem", "-idirafter", "-isysroot", "--sysroot=", "-Wa,-I")
_SEARCH_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")
_UNSAFE_VARIABLES = ("CCC_OVERRIDE_OPTIONS", "COMPILER_PATH", "GCC_EXEC_PREFIX")
_LINKER_VARIABLES = ("LIBRARY_PATH", "LD_LIBRARY_PATH", "LD_RUN_PATH")
_FLAGS_WITH_VALUE = (
    *("-o", "-x", "-D", "-U", "-I", "-iquote", "-isystem", "-idirafter", "-isysroot", "-include"),
    *("-imacros", "-include-pch", "-MF", "-MT", "-MQ", "-target", "--param", "-mllvm"),
)
_BEHIND_XCLANG = ("-emit-pch", "-include", "-include-pch", NO_TIMES_IN_HEADER)


class CompileCommand:
    """This is one run of a compiler. Its paths are absolute."""

    def __init__(self, words: list[str], cwd: str, environment: dict[str, str]) -> None:
        self.words = words
        self.cwd = cwd
        self.environment = environment
        self.sources: list[str] = []
        self.search_folders: list[str] = []
        self.forced_includes: list[str] = []
        self.precompiled_headers: list[str] = []
        """clang is told of these with -include-pch."""
        self.linked_files: list[str] = []
        self.library_folders: list[str] = []
        self._values: dict[str, str] = {}
        self._unknown_flags: list[str] = []
        self._linker_words: list[str] = []
        self._read_words()
        if self.links:
            self._read_linker_words()
        for variable in _SEARCH_VARIABLES:
            for folder in filter(None, environment.get(variable, "").split(":")):
                self.search_folders.append(self.absolute(folder))

    @property
    def links(self) -> bool:
        """Tell whether the command goes on to link. Flags such as -E are unknown ones."""
        return "-c" not in self.words

    @property
    def output(self) -> str:
        """Return the object file, or else the linked one."""
        return self.absolute(self._values.get("-o", "a.out"))

    @property
    def dependency_file(self) -> str:
        """Return where the build wants the list of headers, or nothing if it wants none."""
        return self._values.get("-MF", "") and self.absolute(self._values["-MF"])

    @property
    def sysroot(self) -> str:
        """Return the sysroot, or nothing if the compiler is left to use its own."""
        return self._values.get("--sysroot=", "")

    @property
    def obstacle(self) -> str:
        """Return why the command may do more than make one file of what it names, if it may."""
        if self._unknown_flags:
            return f"of the argument {self._unknown_flags[0]}"
        for name in _UNSAFE_VARIABLES + (_LINKER_VARIABLES if self.links else ()):
            if name in self.environment:
                return f"of the variable {name}"
        if len(self.sources) > 1 or not (self.sources or self.links):
            return "the command does not name exactly one source"
        if self._values.get("-o", "" if self.links else "-") in ("-", os.devnull):
            return "the command names no file with -o"
        wants_dependencies = "-MD" in self.words or "-MMD" in self.words
        if wants_dependencies != bool(self.dependency_file):
            return "the command has only one of -MD and -MF"
        return ""

    @property
    def makes_precompiled_header(self) -> bool:
        """Tell whether the command may write a precompiled header."""
        has_header = any(source.endswith(_HEADER_SUFFIXES) for source in self.sources)
        is_precompiling = has_header or self._values.get("-x", "").endswith("-header")
        return (is_precompiling or "-emit-pch" in self.words) and "-E" not in self.words

    @property
    def is_link_time_optimised(self) -> bool:
        """Tell whether the object holds intermediate code, which the linker assembles later."""
        return self._last_of("-flto", "-fno-lto").startswith("-flto")

    @property
    def has_fat_objects(self) -> bool:
        """Tell whether such an object holds machine code too."""
        return self._last_of("-ffat-lto-objects", "-fno-fat-lto-objects") == "-ffat-lto-objects"

    @property
    def asks_for_external_assembler(self) -> bool:
        """Tell whether clang is told not to use its own assembler."""
        choices = ("-fintegrated-as", "-fno-integrated-as", "-integrated-as", "-no-integrated-as")
        return "no-" in self._last_of(*choices)

    def absolute(self, path: str) -> str:
        """Return a path as seen from the command's folder."""
        return path if path.startswith("/") else f"{self.cwd}/{path}"

    def _last_of(self, *prefixes: str) -> str:
        for word in reversed(self.words):
            if word.startswith(prefixes):
                return word
        return ""

    def _read_words(self) -> None:
        remaining = iter(self.words[1:])
        for word in remaining:
            if word == "-Xclang":
                inner = next(remaining, "")
                if inner not in _BEHIND_XCLANG:
                    self._unknown_flags.append(f"-Xclang {inner}")
                elif inner in _FLAGS_WITH_VALUE:
                    if next(remaining, "") != "-Xclang":
                        self._unknown_flags.append(f"-Xclang {inner}")
                    self._take(inner, next(remaining, ""))
            elif word in _FLAGS_WITH_VALUE:
                self._take(word, next(remaining, ""))
            elif word.startswith(_SEARCH_FLAGS):
                flag = next(flag for flag in _SEARCH_FLAGS if word.startswith(flag))
                self._take(flag, word.removeprefix(flag))
            elif word == "-Xlinker":
                self._linker_words.append(next(remaining, ""))
            elif word.startswith("-Wl,"):
                self._linker_words += word.split(",")[1:]
            elif word.startswith("-L"):
                self._linker_words += ["-L", word.removeprefix("-L")]
            elif not word.startswith(("-", "@")):
                self._take_file(word)
            elif not flags.is_harmless(word):
                self._unknown_flags.append(word)

    def _take_file(self, name: str) -> None:
        if name.endswith(_SOURCE_SUFFIXES):
            self.sources.append(self.absolute(name))
        elif self.links and "-x" not in self._values:
            self.linked_files.append(self.absolute(name))
        else:
            self._unknown_flags.append(name)

    def _take(self, flag: str, value: str) -> None:
        self._values[flag] = value
        if flag in ("-include", "-imacros"):
            self.forced_includes.append(value)
        elif flag == "-include-pch":
            self.precompiled_headers.append(self.absolute(value))
        elif flag == "-mllvm" and not flags.is_harmless_for_llvm(value):
            self._unknown_flags.append(f"{flag} {value}")
        elif flag in _SEARCH_FLAGS:
            self.search_folders.append(self.absolute(value))
            # These spellings mean a folder within the sysroot, hold further flags, or name one of
            # clang's header maps.
            if value.startswith(("=", "$", "-")) or "," in value or value.endswith(".hmap"):
                self._unknown_flags.append(flag + value)

    def _read_linker_words(self) -> None:
        remaining = iter(self._linker_words)
        for word in remaining:
            if word in ("-L", "-rpath", "-rpath-link"):
                folders = next(remaining, "").split(":")
                self.library_folders += [each for each in folders if not each.startswith("$ORIGIN")]
            elif word in ("-u", "-z", "--exclude-libs"):
                next(remaining, "")
            elif not flags.is_harmless_for_linker(word):
                self._unknown_flags.append(f"-Wl,{word}")
