import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from buildctl.cli import options, output
from buildctl.core.errors import UsageError, redact, suggest

if TYPE_CHECKING:
    from buildctl.workflows.show import ShownPlatform, ShownRecipe


def command(
    name: Annotated[
        str, typer.Argument(help="A recipe or a platform; with --schema: recipe, platform or sdk.")
    ],
    schema: Annotated[
        bool, typer.Option("--schema", help="Print that format's JSON Schema, for editors.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Show a recipe with its options, or a platform."""
    from buildctl.core import documents
    from buildctl.workflows.show import ShownRecipe, show

    if schema:
        from buildctl.recipe.schema import MODELS, json_schema

        if name not in MODELS:
            raise UsageError(f"there is no format `{name}`", remedy=suggest(name, MODELS))
        output.print_json(json_schema(name))
        return
    shown = show(name, context=output.context())
    if json:
        print(redact(documents.pretty(shown).decode()), end="")
        return
    rows = _of_recipe(shown) if isinstance(shown, ShownRecipe) else _of_platform(shown)
    output.print_table((key, redact(value)) for key, value in rows if value)


def _of_recipe(shown: "ShownRecipe") -> Iterator[tuple[str, str]]:
    recipe = shown.recipe
    yield "recipe", f"{recipe.name} {recipe.version}"
    yield "", recipe.description
    yield "file", str(shown.file)
    yield "license", recipe.license
    yield "platforms", ", ".join(recipe.platforms) or "any"
    for name, option in recipe.options.items():
        default = "required" if option.default is None else f"default: {option.default}"
        yield (
            f"-o {name}",
            "; ".join(
                filter(None, [option.help.removesuffix("."), "|".join(option.values), default])
            ),
        )
    for name, source in recipe.sources.items():
        origin = f"{source.path or source.url or source.pypi or source.git} {source.tag or source.commit}"
        yield f"source {name}", origin.replace("$(version)", recipe.version)
    bodies = [recipe, *recipe.when]
    yield (
        "needs",
        ", ".join(name for body in bodies for name in [*body.needs, *body.tools.values()]),
    )
    yield "conan", ", ".join(name for body in bodies if body.conan for name in body.conan.requires)
    yield (
        "sdks",
        ", ".join(f"{name} {versions}" for body in bodies for name, versions in body.sdks.items()),
    )
    yield "tests", ", ".join(dict.fromkeys(name for body in bodies for name in body.tests))


def _of_platform(shown: "ShownPlatform") -> Iterator[tuple[str, str]]:
    platform = shown.platform
    yield "platform", platform.name
    yield "", platform.description
    yield "file", str(shown.file)
    yield "cpu", " ".join([platform.cpu, *platform.flags])
    yield (
        "newest symbols",
        ", ".join(f"{prefix}_{version}" for prefix, version in platform.ceilings.items()),
    )
    yield "api level", str(platform.api or "")
    yield "libraries", " ".join(platform.libraries)
    yield (
        "compiler",
        ", ".join([*platform.toolchain.conda, *map(" ".join, platform.toolchain.sdks.items())]),
    )
    yield "by hand", shlex.join(shown.by_hand)
    yield (
        "",
        ""
        if shown.installed
        else "(after the first build or fetch for it, which installs the compiler)",
    )
