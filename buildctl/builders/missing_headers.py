"""This module says why a compiler has not found a header, and what to do about that."""

import re
from collections.abc import Mapping
from pathlib import Path

from buildctl.builders import packages
from buildctl.core import files
from buildctl.isolation.world import World
from buildctl.recipe.step import Step

_MISSING = re.compile(r"fatal error: '?([^\s':]+)(?:: No such file|' file not found)")
_OF_A_CPU = {
    "x86_64": re.compile(r"\w*intrin\.h|cpuid\.h"),
    "aarch64": re.compile(r"arm_\w+\.h|asm/hwcap\.h"),
}
_OF_A_SYSTEM = {
    "Windows": re.compile(r"(?i)(windows|winsock2?|conio|direct|tchar|intrin)\.h"),
    "macOS": re.compile(r"(mach|Accelerate|CoreFoundation|Metal)/.*|TargetConditionals\.h"),
    "Android": re.compile(r"android/.*|sys/system_properties\.h"),
}
_TEMPLATE_SUFFIXES = (".in", ".cmake", ".cmake.in")


def remedy(world: World, step: Step, error: str, folders: Mapping[str, Path]) -> str:
    """Return what to do if an error is about a missing header. `folders` has each source's."""
    missing = _MISSING.search(error)
    if not missing:
        return ""
    header = missing[1]
    remedies = [_by_name(step, header)]
    for name, seen in folders.items():
        remedies.append(_by_source(name, seen.name, files.names(world.real(seen)), header))
    package = packages.owner_of(header)
    if package:
        remedies.append(f"{header} belongs to {package}: {packages.how_to_get(package)}")
    remedies.append(
        f"no source has {header}; if it is a library's, note that a build sees none of this"
        " machine's libraries: add what is missing under `needs` or `conan`"
    )
    return next(filter(None, remedies))


def _by_name(step: Step, header: str) -> str:
    """Explain a header that comes with a compiler or a system."""
    platform = step.platform
    owners = [system for system, own in _OF_A_SYSTEM.items() if own.fullmatch(header)]
    owners += [arch for arch, own in _OF_A_CPU.items() if own.fullmatch(header)]
    if owners and owners[0].lower() not in (platform.arch, platform.os):
        return (
            f"{header} exists only for {owners[0]}, so this code cannot be built for"
            f" {platform.name}: look for an option of the project's that leaves it out"
        )
    if header == "omp.h" and step.recipe.compiler == "clang":
        return "only gcc has OpenMP here: build with `compiler: gcc`"
    return ""


def _by_source(name: str, folder_name: str, paths: list[str], header: str) -> str:
    """Explain a header by a file like it in one source."""
    first, _, rest = header.partition("/")
    templates = tuple(f"/{header}{suffix}" for suffix in _TEMPLATE_SUFFIXES)
    if header.endswith(".pb.h"):
        templates += (f"/{header.removesuffix('.pb.h')}.proto",)
    for path in paths:
        if f"/{path}".endswith(f"/{header}"):
            return f"the source `{name}` has {path}, but the compiler was not told to look there"
    for path in paths:
        if f"/{path}".lower().endswith(f"/{header.lower()}"):
            return f"the source `{name}` has {path}, and on Linux the case of a name matters"
        if f"/{path}".endswith(templates):
            return (
                f"{header} is made from {path} of the source `{name}`, but the project has not"
                " made it yet, or not where the compiler looks"
            )
    if rest in paths and first not in (folder_name, ".."):
        return (
            f"the source `{name}` has {rest}, so the project may expect its folder to be"
            f" called {first}: give the source `folder: {first}`"
        )
    return ""
