"""This command shows one recipe or platform, as buildctl reads it."""

from pathlib import Path

from buildctl.core.documents import Record
from buildctl.core.errors import UsageError, suggest
from buildctl.inputs import conda
from buildctl.inputs.lock import Lock
from buildctl.recipe import catalog, lookups, resolving
from buildctl.recipe.model import Recipe
from buildctl.recipe.platform import Platform
from buildctl.store.context import Context, opened


class ShownRecipe(Record, frozen=True):
    """This is a recipe as it is written."""

    file: Path
    recipe: Recipe


class ShownPlatform(Record, frozen=True):
    """This is a platform, with what it extends filled in."""

    file: Path
    platform: Platform
    by_hand: list[str]
    """This is the start of a CMake command that uses its toolchain without buildctl."""
    installed: bool


def show(name: str, *, context: Context | None = None) -> ShownRecipe | ShownPlatform:
    """Return the platform of this name, or else the recipe of this name or path."""
    with opened(context) as context:
        platforms = catalog.platforms(context.project)
        if name in platforms:
            return _show_platform(context, name, platforms[name])
        try:
            file = catalog.find_recipe(name, context.project)
        except UsageError as error:
            known = [*platforms, *catalog.recipes(context.project)]
            raise UsageError(
                f"there is no recipe or platform `{name}`", remedy=suggest(name, known)
            ) from error
        return ShownRecipe(file, resolving.load(file).recipe)


def _show_platform(context: Context, name: str, file: Path) -> ShownPlatform:
    platform = catalog.load_platform(name, context.project)
    toolchain = platform.toolchain
    values = {"api": str(platform.api), "arch": platform.arch}
    is_installed = True
    if toolchain.conda:
        packages = conda.pin(Lock(context), toolchain.conda)
        values["toolchain"] = str(conda.location(context, packages))
        is_installed = conda.is_installed(context, packages)
    command = ["cmake", "--toolchain", toolchain.file]
    for variable, value in toolchain.defines.items():
        command.append(f"-D{variable}={lookups.fill(value, values, later=None)}")
    return ShownPlatform(file, platform, command, is_installed)
