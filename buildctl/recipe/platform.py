"""The platform format: what a device has, and the toolchain that builds for it."""

from fnmatch import fnmatchcase
from typing import Annotated, Literal

from buildctl.core.documents import Record
from buildctl.recipe.fields import Name, Variable, doc


class Toolchain(Record, frozen=True):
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


class Platform(Record, frozen=True, kw_only=True):
    schema: Annotated[Literal[1], doc("The version of this format.")]
    name: Annotated[Name, doc("The platform's name, the same as its file's.")]
    extends: Annotated[Name, doc("A platform to take every other value from.")] = ""
    description: Annotated[str, doc("One line for `buildctl list`.")] = ""
    os: Annotated[Literal["linux", "android"], doc("The device's system.")]
    arch: Annotated[Literal["aarch64", "x86_64"], doc("The device's architecture.")]
    cpu: Annotated[Name, doc("The oldest CPU, by qemu's name for it; tests run on it.")] = ""
    flags: Annotated[list[str], doc("Compiler flags for that CPU.")] = []
    glibc: Annotated[str, doc("The device's glibc version.")] = ""
    glibcxx: Annotated[str, doc("The newest GLIBCXX symbol version in the device's libstdc++.")] = (
        ""
    )
    cxxabi: Annotated[str, doc("The newest CXXABI symbol version in it.")] = ""
    libgcc: Annotated[str, doc("The newest GCC symbol version in the device's libgcc_s.")] = ""
    api: Annotated[int, doc("The Android API level.")] = 0
    page_size: Annotated[int, doc("The largest memory page that a device may use, in bytes.")] = (
        4096
    )
    libraries: Annotated[
        list[str], doc("The libraries that the device has; globs are allowed.")
    ] = []
    libraries_since: Annotated[
        dict[str, int], doc("More of them, each with the API level that brought it.")
    ] = {}
    toolchain: Annotated[Toolchain, doc("How to build for it.")] = Toolchain()

    @property
    def family(self) -> str:
        """The built-in platform that a board is a kind of."""
        return f"{self.os}-{self.arch}"

    @property
    def ceilings(self) -> dict[str, str]:
        """The newest symbol version on the device, by its prefix."""
        versions = {
            "GLIBC": self.glibc,
            "GLIBCXX": self.glibcxx,
            "CXXABI": self.cxxabi,
            "GCC": self.libgcc,
        }
        return {prefix: version for prefix, version in versions.items() if version}

    def has(self, library: str) -> bool:
        listed = any(fnmatchcase(library, pattern) for pattern in self.libraries)
        return listed or self.libraries_since.get(library, self.api + 1) <= self.api
