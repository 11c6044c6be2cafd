"""This module chooses between gcc and clang, for a platform that has both."""

from msgspec.structs import replace

from buildctl.core.errors import UsageError, suggest
from buildctl.recipe.platform import Clang, Platform
from buildctl.recipe.resolving import ResolvedRecipe

COMPILERS = ("clang", "gcc")
OPTION = "compiler"
"""A bundle lists the compiler among its options under this name, if it is not the recipe's."""


def normalise(given: str | None) -> str:
    """Return the name of a compiler in lower case, or "" if none is given."""
    if given is None:
        return ""
    if given.lower() not in COMPILERS:
        raise UsageError(f"unknown compiler `{given}`", remedy=suggest(given, COMPILERS))
    return given.lower()


def choose(resolved: ResolvedRecipe, given: str) -> ResolvedRecipe:
    """Settle on the compiler of `--compiler`, or else on the recipe's.

    Afterwards the recipe says `clang` only if the platform's second compiler is to be used.
    """
    if not resolved.platform.toolchain.clang.conda:
        _require_only_compiler(resolved.platform, given)
        return replace(resolved, recipe=replace(resolved.recipe, compiler="gcc"))
    if given and given != resolved.recipe.compiler:
        resolved = replace(
            resolved,
            recipe=replace(resolved.recipe, compiler=given),
            options=resolved.options | {OPTION: given},
            name_parts=resolved.name_parts | {OPTION: given},
        )
    toolchain = resolved.platform.toolchain
    if resolved.recipe.compiler == "clang":
        toolchain = replace(toolchain, conan=toolchain.conan | toolchain.clang.conan)
    else:
        # A change to the compiler that is not used must not change the bundle.
        toolchain = replace(toolchain, clang=Clang())
    return replace(resolved, platform=replace(resolved.platform, toolchain=toolchain))


def _require_only_compiler(platform: Platform, given: str) -> None:
    """A recipe's choice does not apply to a platform with one compiler, but a flag must be met."""
    if given and given != platform.toolchain.conan.get("compiler"):
        raise UsageError(
            f"{platform.name} has only its own compiler, so --compiler cannot choose {given}",
            remedy="leave out --compiler",
        )
