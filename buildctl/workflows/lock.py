"""Pin whatever recipes leave open, in buildctl.lock."""

from pathlib import Path

from msgspec.structs import replace

from buildctl.core.errors import UsageError
from buildctl.inputs import lock as locks
from buildctl.planning.plan import plan
from buildctl.planning.request import Request
from buildctl.recipe import catalog, resolving
from buildctl.store.context import Context, opened


def lock(request: Request, *, update: bool = False, context: Context | None = None) -> list[Path]:
    """Pin for every platform and required option's value, unless one is named. Return the lock files."""
    with opened(context) as context:
        files = catalog.find_recipes(request.recipes, context.project)
        pinned = {path for file in files for path in _lock_recipe(context, request, file, update)}
        return sorted({locks.find(file, context.project) for file in pinned})


def _lock_recipe(context: Context, request: Request, file: Path, update: bool) -> list[Path]:
    """Return the recipes that it involves."""
    recipe = resolving.load(file).recipe
    required = {
        name: each.values
        for name, each in recipe.options.items()
        if each.default is None and each.values
    }
    request = replace(request, recipes=[file], options=required | dict(request.options))
    if request.platforms or request.arch or request.os:
        return list(plan(context, request, update_lock=update).files.values())
    involved: list[Path] = []
    refusals: dict[str, UsageError] = {}
    for platform in recipe.platforms or catalog.platforms(context.project):
        try:
            involved += plan(
                context, replace(request, platforms=[platform]), update_lock=update
            ).files.values()
        except UsageError as error:
            refusals[platform] = error
    if not involved:
        raise next(iter(refusals.values()))
    # A recipe "for any platform" may well need one that is not, or a compiler that conan knows.
    for platform, refusal in refusals.items():
        context.reporter.warn(f"{recipe.name} is not pinned for {platform}: {refusal.brief}")
    return involved
