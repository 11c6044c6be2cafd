"""One recipe or platform, as buildctl reads it."""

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
    file: Path
    recipe: Recipe


class ShownPlatform(Record, frozen=True):
    file: Path
    platform: Platform
    by_hand: list[str]
    """The start of a CMake command that uses its toolchain without buildctl."""
    installed: bool


def show(name: str, *, context: Context | None = None) -> ShownRecipe | ShownPlatform:
    with opened(context) as context:
        platforms = catalog.platforms(context.project)
        if name not in platforms:
            try:
                file = catalog.find_recipe(name, context.project)
            except UsageError as error:
                known = [*platforms, *catalog.recipes(context.project)]
                raise UsageError(
                    f"there is no recipe or platform `{name}`", remedy=suggest(name, known)
                ) from error
            return ShownRecipe(file, resolving.load(file).recipe)
        platform = catalog.load_platform(name, context.project)
        toolchain, installed = platform.toolchain, True
        values = {"api": str(platform.api), "arch": platform.arch}
        if toolchain.conda:
            packages = conda.pin(Lock(context), toolchain.conda)
            values["toolchain"] = str(conda.location(context, packages))
            installed = conda.is_installed(context, packages)
        defines = [
            f"-D{key}={lookups.fill(value, values, None)}"
            for key, value in toolchain.defines.items()
        ]
        return ShownPlatform(
            platforms[name], platform, ["cmake", "--toolchain", toolchain.file, *defines], installed
        )
