"""The command `buildctl profile`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from buildctl.cli import options, output


def _option(metavar: str, description: str, *names: str, **limits: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=description, **limits)


def command(
    bundle: Annotated[
        Path | None, typer.Argument(metavar="BUNDLE", help="A bundle's .tar.zst file.")
    ] = None,
    models: Annotated[
        list[Path] | None, typer.Argument(metavar="MODEL...", help="Exported models.")
    ] = None,
    on: Annotated[
        list[str] | None, _option("DEVICE", "As for `run`; repeatable. Default: local, else qemu.")
    ] = None,
    against: Annotated[
        list[Path] | None, _option("BUNDLE", "Another bundle to compare; repeatable.")
    ] = None,
    etdump: Annotated[
        list[Path] | None, _option("FILE", "Read this ETDump, and run nothing; repeatable.")
    ] = None,
    inputs: Annotated[
        list[Path] | None,
        _option("FILE", "A .npy or raw tensor, once for each input. Default: ones.", "--input"),
    ] = None,
    expect: Annotated[
        list[Path] | None, _option("FILE", "The right tensor, .npy or raw, once for each output.")
    ] = None,
    atol: Annotated[float | None, _option("X", "The largest error allowed.", min=0)] = None,
    min_cosine: Annotated[
        float | None, _option("X", "The least cosine similarity.", min=-1, max=1)
    ] = None,
    min_snr: Annotated[
        float | None, _option("DB", "The least signal-to-noise ratio. With no tolerance given: 20.")
    ] = None,
    baseline: Annotated[
        Path | None, _option("FILE", "An earlier --json. A regression against it is status 1.")
    ] = None,
    threshold: Annotated[
        float | None,
        _option("PERCENT", "The growth allowed. Default: 0.5 for counts, 10 for times.", min=0),
    ] = None,
    method: Annotated[
        str | None, _option("NAME", "The model's method. Default: the first.")
    ] = None,
    data: Annotated[Path | None, _option("FILE", "A .ptd file with the model's weights.")] = None,
    etrecord: Annotated[
        Path | None, _option("FILE", "The model's ETRecord, for the names of its modules.")
    ] = None,
    operators: Annotated[
        list[Path] | None, _option("FILE", "A library of custom operators; repeatable.")
    ] = None,
    runs: Annotated[
        int | None,
        _option("N", "Runs that count. Default: 20; under qemu, 1.", min=1, max=1_000_000),
    ] = None,
    warmup: Annotated[
        int | None,
        _option(
            "N", "Runs before those. Default: 3; on an emulator or in a dump, 1.", min=0, max=10**6
        ),
    ] = None,
    threads: Annotated[
        int | None, _option("N", "Default: the runner's choice. Under qemu, always 1.", min=1)
    ] = None,
    timeout: Annotated[float, _option("SECONDS", "For all runs of one model.", min=0)] = 600,
    top: Annotated[int, _option("N", "The operators to show in the terminal.", min=1)] = 20,
    html: Annotated[Path | None, _option("FILE", "Write a page with charts.")] = None,
    markdown: Annotated[
        Path | None, _option("FILE", "Write the findings as Markdown, for a pull request.")
    ] = None,
    csv: Annotated[Path | None, _option("FILE", "Write every event as CSV.")] = None,
    trace: Annotated[Path | None, _option("FILE", "Write a trace for Perfetto.")] = None,
    keep: Annotated[Path | None, _option("DIR", "Keep the ETDumps there.")] = None,
    offline: options.Offline = False,
    json: options.Json = False,
) -> None:
    """Show what a model costs, whether its outputs are right, and whether it got worse."""
    from buildctl.cli.profile_tables import print_profiles
    from buildctl.core import overwriting
    from buildctl.core.errors import BuildctlError
    from buildctl.profiling.reports import exports, page
    from buildctl.profiling.wording import printable
    from buildctl.workflows.profile import profile

    read = [path for path in (bundle, baseline, data, etrecord) if path]
    for paths in (models, against, etdump, inputs, expect, operators):
        read += paths or []
    # A TVM model's inputs lie beside it.
    read += [model.parent / f"{model.stem}.npz" for model in models or []]
    written = {"--html": html, "--markdown": markdown, "--csv": csv, "--trace": trace}
    overwriting.refuse(written, read)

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
        expect=expect or [],
        atol=atol,
        min_cosine=min_cosine,
        min_snr=min_snr,
        baseline=baseline,
        threshold=threshold,
        method=method,
        data=data,
        etrecord=etrecord,
        operators=operators or [],
        threads=threads,
        timeout=timeout,
        keep=keep,
        context=context,
    )
    if json:
        output.print_json({"profiles": profiles})
    else:
        print_profiles(profiles, top)

    renderers = [
        (html, page.as_html),
        (markdown, exports.as_markdown),
        (csv, exports.as_csv),
        (trace, exports.as_trace),
    ]
    for path, render in renderers:
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(render(profiles))
            context.reporter.note(f"wrote {path}")

    failures = []
    for each in profiles:
        subject = " on ".join(filter(None, [each.model, each.device]))
        failures += [printable(f"{subject}: {failure}") for failure in each.failures]
    if failures:
        raise BuildctlError(failures[0], detail="\n".join(failures[1:]))
