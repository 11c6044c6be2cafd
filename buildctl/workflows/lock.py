"""This command pins whatever recipes leave open, in buildctl.lock."""

from pathlib import Path
from typing import Unpack

from msgspec.structs import replace

from buildctl.core.errors import UsageError
from buildctl.inputs import lock as locks
from buildctl.planning.plan import plan
from buildctl.planning.request import Request, Selection
from buildctl.recipe import catalog, resolving
from buildctl.store.context import Context, opened


def lock(
    *recipes: str | Path | Request,
    update: bool = False,
    context: Context | None = None,
    **selection: Unpack[Selection],
) -> list[Path]:
    """Pin the recipes' inputs, and return the lock files.

    This covers every platform and every value of a required option, unless one is named.
    """
    request = Request.of(recipes, selection)
    with opened(context) as context:
        involved: list[Path] = []
        for file in catalog.find_recipes(request.recipes, context.project):
            involved += _lock_recipe(context, request, file, update)
        return sorted({locks.find(file, context.project) for file in involved})


def _lock_recipe(context: Context, request: Request, file: Path, update: bool) -> list[Path]:
    """Pin one recipe, and return its file and those of its dependencies."""
    recipe = resolving.load(file).recipe
    choices = dict(request.options)
    for name, option in recipe.options.items():
        if option.default is None and option.values:
            choices.setdefault(name, option.values)
    request = replace(request, recipes=[file], options=choices)
    if request.platforms or request.arch or request.os:
        return _pin(context, request, update)

    involved: list[Path] = []
    refusals: dict[str, UsageError] = {}
    for platform in recipe.platforms or catalog.platforms(context.project):
        try:
            involved += _pin(context, replace(request, platforms=[platform]), update)
        except UsageError as error:
            refusals[platform] = error
    if not involved:
        raise next(iter(refusals.values()))
    # A recipe "for any platform" may well need one that is not, or a compiler that conan knows.
    for platform, refusal in refusals.items():
        context.reporter.warn(f"{recipe.name} is not pinned for {platform}: {refusal.brief}")
    return involved


def _pin(context: Context, request: Request, update: bool) -> list[Path]:
    planned = plan(context, request, update_lock=update, pin_all=True)
    return list(planned.files.values())
