"""This is `buildctl gc`."""

from typing import Annotated

import typer

from buildctl.cli import options, output


def command(
    max_size: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Keep at most this much, such as 10GB.")
    ] = None,
    older_than: Annotated[
        str, typer.Option(metavar="AGE", help="Remove what was unused this long: 12h, 7d.")
    ] = "30d",
    everything: Annotated[
        bool, typer.Option("--all", help="Remove all that no running call uses.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    json: options.Json = False,
) -> None:
    """Free space in the store, least recently used first."""
    from buildctl.core.units import format_size, parse_age, parse_size
    from buildctl.workflows.gc import gc

    size = None if max_size is None else parse_size(max_size)
    context = output.context()
    result = gc(
        max_size=size,
        older_than=-1 if everything else parse_age(older_than),
        dry_run=dry_run,
        context=context,
    )
    if json:
        output.print_json(result)
        return
    verb = "would remove" if dry_run else "removed"
    print(
        f"{verb} {result.removed} entries, {format_size(result.freed)};"
        f" {format_size(result.kept)} remain in {context.store.root}"
    )
