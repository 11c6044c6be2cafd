"""A platform's file says what a device has, and which toolchain builds for it."""

from fnmatch import fnmatchcase
from typing import Annotated, Literal

from buildctl.core.documents import Record
from buildctl.recipe.fields import Name, Variable, doc


class Clang(Record, frozen=True):
    """This is a second compiler, which uses the sysroot and the libraries of conda-forge's gcc."""

    conda: Annotated[list[str], doc("conda-forge packages with clang.")] = []
    conan: Annotated[dict[str, str], doc("Those of conan's settings that differ from gcc's.")] = {}


class Toolchain(Record, frozen=True):
    """A toolchain is the compiler for a platform, with the way that CMake and conan use it."""

    file: Annotated[str, doc("A CMake toolchain file, relative to the platform's file.")] = ""
    conda: Annotated[
        list[str], doc("conda-forge packages with the compiler; `$(toolchain)` is their folder.")
    ] = []
    sdks: Annotated[
        dict[Name, str], doc("SDKs with the compiler, each with the versions accepted.")
    ] = {}
    folders: Annotated[
        list[str], doc("Your own compiler and sysroot: folders or globs, keyed by content.")
    ] = []
    defines: Annotated[
        dict[Variable, str], doc("Variables to set before the toolchain file is read.")
    ] = {}
    runtime: Annotated[
        list[str], doc("Folders with libraries, such as libstdc++, to bundle when needed.")
    ] = []
    runtime_license: Annotated[str, doc("The SPDX licence expression of those libraries.")] = ""
    conan: Annotated[dict[str, str], doc("conan's settings for this compiler.")] = {}
    clang: Annotated[Clang, doc("What `compiler: clang` compiles with.")] = Clang()


class Platform(Record, frozen=True, kw_only=True):
    """A platform describes the oldest device that its bundles must run on."""

    schema: Annotated[Literal[1], doc("The version of this format.")]
    name: Annotated[Name, doc("The platform's name, the same as its file's.")]
    extends: Annotated[Name, doc("A platform to take every other value from.")] = ""
    description: Annotated[str, doc("One line for `buildctl list`.")] = ""
    os: Annotated[Literal["linux", "android"], doc("The device's system.")]
    arch: Annotated[Literal["aarch64", "x86_64"], doc("The device's architecture.")]
    cpu: Annotated[Name, doc("The oldest CPU, by qemu's name for it; tests run on it.")] = ""
    flags: Annotated[list[str], doc("Compiler flags for that CPU.")] = []
    glibc: Annotated[str, doc("The device's glibc version.")] = ""
    glibcxx: Annotated[str, doc("The newest GLIBCXX symbol version in its libstdc++.")] = ""
    cxxabi: Annotated[str, doc("The newest CXXABI symbol version in its libstdc++.")] = ""
    libgcc: Annotated[str, doc("The newest GCC symbol version in its libgcc_s.")] = ""
    api: Annotated[int, doc("The Android API level.")] = 0
    page_size: Annotated[int, doc("The largest memory page of any such device, in bytes.")] = 4096
    libraries: Annotated[
        list[str], doc("The libraries that the device has; globs are allowed.")
    ] = []
    libraries_since: Annotated[
        dict[str, int], doc("More of them, each with the API level that brought it.")
    ] = {}
    toolchain: Annotated[Toolchain, doc("How to build for it.")] = Toolchain()

    @property
    def family(self) -> str:
        """Return the built-in platform that a board is a kind of."""
        return f"{self.os}-{self.arch}"

    @property
    def ceilings(self) -> dict[str, str]:
        """Return the newest symbol version on the device, by its prefix."""
        versions = {
            "GLIBC": self.glibc,
            "GLIBCXX": self.glibcxx,
            "CXXABI": self.cxxabi,
            "GCC": self.libgcc,
        }
        return {prefix: version for prefix, version in versions.items() if version}

    def has(self, library: str) -> bool:
        """Tell whether the device has a library."""
        if any(fnmatchcase(library, pattern) for pattern in self.libraries):
            return True
        return library in self.libraries_since and self.libraries_since[library] <= self.api
