"""Defines the command `buildctl trim`."""

from typing import Annotated

import typer

from buildctl.cli import options, output
from buildctl.core.units import format_size, parse_age, parse_size


def command(
    url: Annotated[str, typer.Argument(metavar="URL", help="What `build --cache` is given.")],
    max_size: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Keep at most this much, such as 50GB.")
    ] = None,
    older_than: Annotated[
        str, typer.Option(metavar="AGE", help="Remove what was stored this long ago: 12h, 7d.")
    ] = "30d",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    json: options.Json = False,
) -> None:
    """Free space in a shared cache, oldest first."""
    from buildctl.workflows.trim import trim

    result = trim(
        url,
        max_size=None if max_size is None else parse_size(max_size),
        older_than=parse_age(older_than),
        dry_run=dry_run,
        context=output.context(),
    )
    if json:
        output.print_json(result)
        return
    verb = "would remove" if dry_run else "removed"
    freed = format_size(result.freed)
    print(f"{verb} {result.removed} entries, {freed}; {format_size(result.kept)} remain")
