"""These are the arguments and options that several commands share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from buildctl.core.errors import UsageError
from buildctl.core.files import expand_home
from buildctl.planning.request import Request


def _recipe_names(incomplete: str) -> list[str]:
    from buildctl.recipe import catalog

    return [name for name in catalog.recipes(Path.cwd()) if name.startswith(incomplete)]


def _platform_names(incomplete: str) -> list[str]:
    from buildctl.recipe import catalog

    return [name for name in catalog.platforms(Path.cwd()) if name.startswith(incomplete)]


Bundle = Annotated[Path, typer.Argument(metavar="BUNDLE", help="A bundle's .tar.zst file.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Offline = Annotated[bool, typer.Option("--offline", help="Use only what is in the store.")]
Out = Annotated[Path, typer.Option("--out", metavar="DIR", help="Where bundles go.")]
Jobs = Annotated[
    int | None,
    typer.Option(
        "--jobs",
        "-j",
        min=1,
        max=4096,
        metavar="N",
        help="How many compilers run at once. Default: what the CPUs and memory allow.",
    ),
]
Recipes = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="RECIPE...",
        help="A name, or the path of a recipe.yaml or its folder. Default: this folder's.",
        autocompletion=_recipe_names,
    ),
]
Arch = Annotated[
    str | None, typer.Option("--arch", metavar="ARCH", help="The architecture: aarch64 or x86_64.")
]
System = Annotated[
    str | None, typer.Option("--os", metavar="OS", help="The system: linux or android.")
]
Platforms = Annotated[
    list[str] | None,
    typer.Option(
        "--platform",
        metavar="NAME",
        help="A platform from `buildctl list`; repeatable.",
        autocompletion=_platform_names,
    ),
]
Options = Annotated[
    list[str] | None,
    typer.Option("--option", "-o", metavar="NAME=VALUE", help="A recipe's option."),
]
Sources = Annotated[
    list[str] | None,
    typer.Option("--source", metavar="NAME=PATH", help="A folder or archive in a source's place."),
]
Sdks = Annotated[
    list[str] | None, typer.Option("--sdk", metavar="NAME=PATH", help="Where an SDK is.")
]
Licenses = Annotated[
    list[str] | None,
    typer.Option("--accept-license", metavar="NAME", help="Accept an SDK's or a source's terms."),
]
BuildType = Annotated[
    str | None,
    typer.Option(
        "--build-type",
        metavar="TYPE",
        help="Debug, Release, RelWithDebInfo or MinSizeRel, in place of the recipe's.",
    ),
]
Compiler = Annotated[
    str | None,
    typer.Option("--compiler", metavar="NAME", help="clang or gcc, in place of the recipe's."),
]


def request(
    recipes: Recipes = None,
    arch: Arch = None,
    system: System = None,
    platform: Platforms = None,
    option: Options = None,
    source: Sources = None,
    sdk: Sdks = None,
    accept_license: Licenses = None,
    build_type: BuildType = None,
    compiler: Compiler = None,
) -> Request:
    """Return the request that the selection flags make. This signature defines those flags."""
    return Request(
        recipes=recipes or (),
        arch=arch,
        os=system,
        platforms=platform or (),
        options=choices(option),
        sources=paths("--source", source),
        sdks=paths("--sdk", sdk),
        accepted_licenses=accept_license or (),
        build_type=build_type,
        compiler=compiler,
    )


def with_selection(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the selection flags, which reach it as a request in its first parameter."""
    shared = inspect.signature(request).parameters
    _, *own = inspect.signature(command).parameters.values()

    def run(**arguments: Any) -> None:
        selection = {name: arguments.pop(name) for name in shared}
        command(request(**selection), **arguments)

    run.__doc__ = command.__doc__
    # typer reads a command's flags from its signature.
    run.__signature__ = inspect.Signature([*shared.values(), *own])  # type: ignore[attr-defined]
    return run


def choices(given: list[str] | None) -> dict[str, list[str]]:
    """Return the values of each -o. One that is repeated asks for a bundle with each value."""
    result: dict[str, list[str]] = {}
    for item in given or []:
        for name, value in pairs("-o", [item]).items():
            result.setdefault(name, []).append(value)
    return result


def pairs(flag: str, given: list[str] | None) -> dict[str, str]:
    """Return the NAME=VALUE pairs that were given with a flag."""
    result: dict[str, str] = {}
    for item in given or []:
        name, equals, value = item.partition("=")
        if not (name and equals):
            raise UsageError(f"{flag} takes NAME=VALUE, not `{item}`")
        if result.setdefault(name, value) != value:
            raise UsageError(f"{flag} gives `{name}` two values", remedy="keep one of them")
    return result


def paths(flag: str, given: list[str] | None) -> dict[str, Path]:
    """Return the NAME=PATH pairs that were given with a flag."""
    return {name: expand_home(value) for name, value in pairs(flag, given).items()}
