"""This is `buildctl inspect`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from buildctl.cli import options, output
from buildctl.core.units import format_size
from buildctl.recipe.layout import CARRIED, LICENSES

if TYPE_CHECKING:
    from buildctl.bundle.manifest import Manifest

_ONLY_COUNTED = (CARRIED, LICENSES, "include")


def command(bundle: options.Bundle, json: options.Json = False) -> None:
    """Show what a bundle holds and what it was built from."""
    from buildctl.audit.findings import printable
    from buildctl.workflows.inspect import inspect

    manifest = inspect(bundle)
    if json:
        output.print_json(manifest)
        return
    output.print_table((key, printable(value)) for key, value in _summary(manifest) if value)
    print()
    output.print_table((printable(name), printable(size)) for name, size in _files(manifest))


def _summary(manifest: "Manifest") -> Iterator[tuple[str, str]]:
    step = manifest.build
    platform = step.platform
    system = f"glibc {platform.glibc}" if platform.glibc else f"API level {platform.api}"
    device = f"{platform.name}: {platform.cpu or platform.arch}, {system} or later"
    components = []
    for component in manifest.components:
        if component.origin != "toolchain":
            components.append(f"{component.name} {component.version}".strip())
    yield "bundle", f"{manifest.name} {manifest.version}"
    yield "for", f"{device} {step.recipe.device.soc}"
    yield "options", " ".join(map("=".join, step.options.items()))
    yield "tests", ", ".join(step.recipe.tests)
    yield "restricted", ", ".join(manifest.restricted)
    yield "carries", "; ".join(manifest.carried_inputs()) or "none of its inputs"
    yield "built from", ", ".join(components)


def _files(manifest: "Manifest") -> Iterator[tuple[str, str]]:
    counts = dict.fromkeys(_ONLY_COUNTED, 0)
    for name, file in manifest.files.items():
        top = name.partition("/")[0]
        if top in counts:
            counts[top] += 1
        elif file.link:
            yield name, f"-> {file.link}"
        else:
            yield name, format_size(file.size)
    for top, count in counts.items():
        if count:
            yield f"{top}/", f"{count} files"
