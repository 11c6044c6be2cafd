"""This is `buildctl show`."""

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from buildctl.cli import options, output
from buildctl.core.errors import UsageError, redact, suggest

if TYPE_CHECKING:
    from buildctl.recipe.model import Option, Recipe
    from buildctl.workflows.show import ShownPlatform, ShownRecipe

Rows = Iterator[tuple[str, str]]


def command(
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME", help="A recipe or a platform; with --schema: recipe, platform or sdk."
        ),
    ],
    schema: Annotated[
        bool, typer.Option("--schema", help="Print that format's JSON Schema, for editors.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Show a recipe with its options, or a platform."""
    from buildctl.workflows.show import ShownRecipe, show

    if schema:
        _print_schema(name)
        return
    shown = show(name, context=output.context())
    if json:
        output.print_json(shown, redacted=True)
        return
    rows = _recipe_rows(shown) if isinstance(shown, ShownRecipe) else _platform_rows(shown)
    output.print_table((key, redact(value)) for key, value in rows if value)


def _print_schema(name: str) -> None:
    from buildctl.recipe.schema import MODELS, json_schema

    if name not in MODELS:
        raise UsageError(f"there is no format `{name}`", remedy=suggest(name, MODELS))
    output.print_json(json_schema(name))


def _recipe_rows(shown: "ShownRecipe") -> Rows:
    recipe = shown.recipe
    yield "recipe", f"{recipe.name} {recipe.version}"
    yield "", recipe.description
    yield "file", str(shown.file)
    yield "license", recipe.license
    yield "platforms", ", ".join(recipe.platforms) or "any"
    for name, option in recipe.options.items():
        yield f"-o {name}", _describe_option(option)
    for name, source in recipe.sources.items():
        if source.license_of:
            continue
        address = source.path or source.url or source.pypi or source.git
        origin = f"{address} {source.tag or source.commit}"
        yield f"source {name}", origin.replace("$(version)", recipe.version)
    yield from _rows_with_conditions(recipe)


def _describe_option(option: "Option") -> str:
    default = "required" if option.default is None else f"default: {option.default}"
    parts = [option.help.removesuffix("."), "|".join(option.values), default]
    return "; ".join(filter(None, parts))


def _rows_with_conditions(recipe: "Recipe") -> Rows:
    """These rows include what any `when` block adds."""
    needs: list[str] = []
    conan: list[str] = []
    sdks: list[str] = []
    tests: list[str] = []
    for body in (recipe, *recipe.when):
        needs += [*body.needs, *body.tools.values()]
        if body.conan:
            conan += body.conan.requires
        sdks += map(" ".join, body.sdks.items())
        tests += body.tests
    yield "needs", ", ".join(needs)
    yield "conan", ", ".join(conan)
    yield "sdks", ", ".join(sdks)
    yield "tests", ", ".join(dict.fromkeys(tests))


def _platform_rows(shown: "ShownPlatform") -> Rows:
    platform = shown.platform
    compiler = [*platform.toolchain.conda, *map(" ".join, platform.toolchain.sdks.items())]
    yield "platform", platform.name
    yield "", platform.description
    yield "file", str(shown.file)
    yield "cpu", " ".join([platform.cpu, *platform.flags])
    yield "newest symbols", ", ".join(map("_".join, platform.ceilings.items()))
    yield "api level", str(platform.api or "")
    yield "libraries", " ".join(platform.libraries)
    yield "compiler", ", ".join(compiler)
    yield "also", ", ".join(platform.toolchain.clang.conda)
    yield "by hand", shlex.join(shown.by_hand)
    if not shown.installed:
        yield "", "(after the first build or fetch for it, which installs the compiler)"
