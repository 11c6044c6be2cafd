from buildctl.cli import options, output


def command(bundle: options.Bundle, json: options.Json = False) -> None:
    """Show what a bundle holds and what it was built from."""
    from buildctl.audit.findings import printable
    from buildctl.core.units import format_size
    from buildctl.recipe.layout import CARRIED, LICENSES
    from buildctl.workflows.inspect import inspect

    manifest = inspect(bundle)
    if json:
        output.print_json(manifest)
        return
    step, platform = manifest.build, manifest.build.platform
    needs = f"glibc {platform.glibc}" if platform.glibc else f"API level {platform.api}"
    parts = [part for part in manifest.components if part.origin != "toolchain"]
    rows = [
        ("bundle", f"{manifest.name} {manifest.version}"),
        (
            "for",
            " ".join(
                [
                    f"{platform.name}: {platform.cpu or platform.arch}, {needs} or later",
                    step.recipe.device.soc,
                ]
            ),
        ),
        ("options", " ".join(f"{name}={value}" for name, value in step.options.items())),
        ("tests", ", ".join(step.recipe.tests)),
        ("restricted", ", ".join(manifest.restricted)),
        ("carries", "; ".join(manifest.carried_inputs()) or "none of its inputs"),
        ("built from", ", ".join(f"{part.name} {part.version}".strip() for part in parts)),
    ]
    output.print_table((key, printable(value)) for key, value in rows if value)
    print()
    folded = dict.fromkeys((CARRIED, LICENSES, "include"), 0)
    lines = []
    for name, file in manifest.files.items():
        if (top := name.partition("/")[0]) in folded:
            folded[top] += 1
        else:
            lines.append(
                (
                    printable(name),
                    f"-> {printable(file.link)}" if file.link else format_size(file.size),
                )
            )
    output.print_table(
        [*lines, *((f"{top}/", f"{count} files") for top, count in folded.items() if count)]
    )
