"""This module prints what `doctor` has found."""

from buildctl.cli import options, output
from buildctl.core.units import format_size


def command(sdk: options.Sdks = None, json: options.Json = False) -> None:
    """Check the sandbox, programs and SDKs."""
    from buildctl.workflows.doctor import doctor

    found = doctor(sdks=options.paths("--sdk", sdk), context=output.context())
    if json:
        output.print_json(found)
        return
    rows = [("store", f"{found.store} ({format_size(found.free_bytes)} free)")]
    rows.append(("sandbox", found.sandbox))
    rows += [
        (each.name, each.path or f"not on PATH; needed only for {each.needed_for}")
        for each in found.programs
    ]
    for each in found.sdks:
        title = f"{each.title} {each.version}".rstrip()
        rows.append((each.name, f"{title} at {each.path}" if each.path else f"no usable {title}"))
        rows += [("", f"  {line}") for line in each.advice]
    output.print_table(rows)
