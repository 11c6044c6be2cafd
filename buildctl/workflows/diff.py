"""Shows how two bundles differ: in their inputs, in their files, and inside those."""

from pathlib import Path
from typing import Any, Literal

from buildctl.audit import parts
from buildctl.audit.findings import listing, printable
from buildctl.audit.parts import Part
from buildctl.bundle import archive
from buildctl.bundle.manifest import Manifest
from buildctl.core import differences, digests, documents
from buildctl.core.differences import Difference
from buildctl.core.documents import Record
from buildctl.store.context import Context, opened

_MAX_LISTED = 30
_MAX_EXCERPTS = 5
_PHRASES = {
    "added": "was added",
    "removed": "was removed",
    "content": "differs",
    "mode": "differs in its mode",
    "link": "differs as a link",
}


class FileChange(Record, frozen=True):
    """A file that is not the same in two bundles."""

    file: str
    change: Literal["added", "removed", "content", "mode", "link"]
    parts: list[Part] = []
    """These are the ELF sections, or the members of an archive or a wheel, that differ."""

    def __str__(self) -> str:
        heading = f"{self.file} {_PHRASES[self.change]}"
        names = [part.name for part in self.parts if part.name]
        if names:
            heading += f" in {listing(names, _MAX_LISTED)}"
        lines = [heading]
        with_text = [part for part in self.parts if part.old]
        for part in with_text[:_MAX_EXCERPTS]:
            label = f"{part.name}: " if part.name else ""
            lines.append(f'  {label}"{part.old}" -> "{part.new}"')
        return "\n".join(map(printable, lines))


class Comparison(Record, frozen=True):
    """All that differs between two bundles."""

    identical: bool
    inputs: list[Difference]
    files: list[FileChange]

    def __str__(self) -> str:
        if self.identical:
            return "the bundles are identical"
        if not self.inputs and not self.files:
            return (
                "the bundles have the same inputs and files, "
                "but their archives were written differently"
            )
        inputs = [printable(str(difference)) for difference in self.inputs]
        files = [str(change) for change in self.files]
        return "\n".join([*_titled_list("inputs", inputs), *_titled_list("files", files)])


def diff(a: Path | str, b: Path | str, *, context: Context | None = None) -> Comparison:
    """Compare two bundles, packed or unpacked, by what is really in them."""
    old, new = Path(a), Path(b)
    old_inputs = _inputs(archive.read_manifest(old))
    new_inputs = _inputs(archive.read_manifest(new))
    inputs = differences.between(old_inputs, new_inputs)
    # The components follow from the other inputs, so they tell the least.
    inputs.sort(key=lambda difference: difference.path.startswith("components"))

    both_packed = old.is_file() and new.is_file()
    if both_packed and digests.of_file(old) == digests.of_file(new):
        return Comparison(identical=True, inputs=[], files=[])
    with opened(context) as context, context.store.scratch() as scratch:
        files = _changed_files(_unpacked(old, scratch / "a"), _unpacked(new, scratch / "b"))
    identical = not both_packed and not inputs and not files
    return Comparison(identical, inputs, files)


def _inputs(manifest: Manifest) -> Any:
    """Return what a bundle was built from, as plain data."""
    # A dependency's id changes with every input, so its name pairs it with its other version.
    dependencies: dict[str, object] = {}
    for step in sorted(manifest.dependencies.values(), key=lambda step: step.title):
        name = f"{step.recipe.name} for {step.platform.name}"
        if name in dependencies:
            name = step.title
        dependencies[name] = step
    record = {
        "dependencies": dependencies,
        "components": manifest.components,
        "restricted": manifest.restricted,
    }
    return documents.plain(manifest.build) | documents.plain(record)


def _unpacked(bundle: Path, scratch: Path) -> Path:
    if bundle.is_dir():
        return bundle
    archive.unpack_unchecked(bundle, scratch)
    return scratch


def _changed_files(old: Path, new: Path) -> list[FileChange]:
    before = archive.describe(old)
    after = archive.describe(new)
    changes = []
    for name in sorted(before.keys() | after.keys()):
        if name not in before:
            changes.append(FileChange(name, "added"))
        elif name not in after:
            changes.append(FileChange(name, "removed"))
        elif before[name] == after[name]:
            continue
        elif before[name].link or after[name].link:
            changes.append(FileChange(name, "link"))
        elif before[name].sha256 == after[name].sha256:
            changes.append(FileChange(name, "mode"))
        else:
            changes.append(FileChange(name, "content", parts.differing(old / name, new / name)))
    return changes


def _titled_list(title: str, entries: list[str]) -> list[str]:
    if not entries:
        return [f"{title}: the same"]
    lines = [f"{title}:"]
    for entry in entries[:_MAX_LISTED]:
        lines += [f"  {line}" for line in entry.splitlines()]
    if len(entries) > _MAX_LISTED:
        lines.append(f"  and {len(entries) - _MAX_LISTED} more, which `buildctl diff --json` lists")
    return lines
