"""This is `buildctl new`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import replace

from buildctl.cli import options, output
from buildctl.core.errors import redact
from buildctl.core.files import expand_home


def command(
    folder: Annotated[
        Path, typer.Argument(metavar="[FOLDER]", help="The folder of CMakeLists.txt.")
    ] = Path(),
    origin: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="ORIGIN",
            help="Take the project from an archive or a git repository. FOLDER gets the recipe.",
        ),
    ] = None,
    tag: Annotated[
        str | None, typer.Option(metavar="NAME", help="The repository's tag or branch.")
    ] = None,
    preset: Annotated[
        str | None, typer.Option(metavar="NAME", help="Start from one of the CMake presets.")
    ] = None,
    compiler: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="clang or gcc. Default: clang, if nothing is lost by it."
        ),
    ] = None,
    download: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Let the project fetch these addresses, unasked."),
    ] = None,
    no_wheel: Annotated[
        bool, typer.Option("--no-wheel", help="Build no wheel, whatever pyproject.toml says.")
    ] = False,
    no_configure: Annotated[
        bool, typer.Option("--no-configure", help="Only read the project's files; run no CMake.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Write a recipe for an existing CMake project."""
    from buildctl.workflows.new import new

    written = new(
        folder,
        origin=origin,
        tag=tag,
        preset=preset,
        compiler=compiler,
        downloads=download or (),
        may_fetch=_ask if sys.stdin.isatty() and sys.stderr.isatty() else None,
        wheel=not no_wheel,
        configure=not no_configure,
        context=output.context(),
    )
    written = replace(written, path=expand_home(folder) / written.path.name)
    if json:
        output.print_json(written)
        return
    print(f"wrote {written.path} for {written.name} {written.version}")
    for note in written.notes:
        print(f"  {note}")
    print(f"next: buildctl build {shlex.quote(str(written.path))} --arch aarch64")


def _ask(pattern: str) -> bool:
    print(f"the project downloads {redact(pattern)}\nfetch it? [y/N] ", end="", file=sys.stderr)
    sys.stderr.flush()
    return sys.stdin.readline().strip().lower() in ("y", "yes")
