from pathlib import Path
from typing import Annotated

import typer

from buildctl.cli import options, output


def command(
    bundle: Annotated[
        Path | None, typer.Argument(metavar="BUNDLE", help="A bundle's .tar.zst file.")
    ] = None,
    models: Annotated[
        list[Path] | None, typer.Argument(metavar="MODEL...", help="Exported models.")
    ] = None,
    on: Annotated[
        list[str] | None,
        typer.Option(metavar="DEVICE", help="As for `run`; repeatable. Default: local, else qemu."),
    ] = None,
    against: Annotated[
        list[Path] | None,
        typer.Option(metavar="BUNDLE", help="Another bundle to compare; repeatable."),
    ] = None,
    etdump: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Read this ETDump, and run nothing; repeatable."),
    ] = None,
    runs: Annotated[
        int, typer.Option(min=1, max=1_000_000, metavar="N", help="Runs that count.")
    ] = 20,
    warmup: Annotated[
        int | None,
        typer.Option(
            min=0, max=1_000_000, metavar="N", help="Runs before those. Default: 3; in a dump, 1."
        ),
    ] = None,
    inputs: Annotated[
        list[Path] | None,
        typer.Option("--input", metavar="FILE", help="A raw tensor for each input. Default: ones."),
    ] = None,
    data: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A .ptd file with the model's weights.")
    ] = None,
    threads: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Default: the runner's choice.")
    ] = None,
    timeout: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="For all runs of one model.")
    ] = 600,
    top: Annotated[
        int, typer.Option(min=1, metavar="N", help="The operators to show in the terminal.")
    ] = 20,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a page with charts.")
    ] = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write every event as CSV.")
    ] = None,
    trace: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a trace for Perfetto.")
    ] = None,
    keep: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the ETDumps there.")
    ] = None,
    offline: options.Offline = False,
    json: options.Json = False,
) -> None:
    """Show where a model's time goes, operator by operator, and compare devices, models or bundles."""
    from buildctl.cli.profile_tables import print_profiles
    from buildctl.profiling import exports, page
    from buildctl.workflows.profile import profile

    context = output.context(offline=offline)
    profiles = profile(
        bundle,
        models or [],
        on=on or [],
        against=against or [],
        etdumps=etdump or [],
        runs=runs,
        warmup=warmup,
        inputs=inputs or [],
        data=data,
        threads=threads,
        timeout=timeout,
        keep=keep,
        context=context,
    )
    if json:
        output.print_json({"profiles": profiles})
    else:
        print_profiles(profiles, top)
    for path, render in ((html, page.as_html), (csv, exports.as_csv), (trace, exports.as_trace)):
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(render(profiles))
            context.reporter.note(f"wrote {path}")
