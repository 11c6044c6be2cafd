"""This is `buildctl new`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from buildctl.cli import options, output


def command(
    folder: Annotated[
        Path, typer.Argument(metavar="[FOLDER]", help="The folder of CMakeLists.txt.")
    ] = Path(),
    json: options.Json = False,
) -> None:
    """Write a recipe for an existing CMake project."""
    from buildctl.workflows.new import new

    written = new(folder)
    if json:
        output.print_json(written)
        return
    print(f"wrote {written.path} for {written.name} {written.version}")
    for note in written.notes:
        print(f"  {note}")
    print(f"next: buildctl build {shlex.quote(str(written.path))} --arch aarch64")
