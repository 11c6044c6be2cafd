"""How two bundles differ: in their inputs, in their files, and inside those."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from buildctl.audit import parts
from buildctl.audit.findings import printable
from buildctl.audit.parts import Part
from buildctl.bundle import archive
from buildctl.bundle.manifest import File, Manifest
from buildctl.core import archives, differences, digests, documents
from buildctl.core.differences import Difference
from buildctl.core.documents import Record
from buildctl.store.context import Context, opened

_MOST_LINES = 30


class FileChange(Record, frozen=True):
    file: str
    change: Literal["added", "removed", "content", "mode", "link"]
    parts: list[Part] = []
    """The ELF sections, or the members of an archive or a wheel, that differ."""

    def __str__(self) -> str:
        head = {
            "content": "differs",
            "mode": "differs in its mode",
            "link": "differs as a link",
        }.get(self.change)
        lines = [f"{self.file} {head or f'was {self.change}'}"]
        if names := [part.name for part in self.parts if part.name]:
            more = f" and {len(names) - _MOST_LINES} more" if len(names) > _MOST_LINES else ""
            lines[0] += f" in {', '.join(names[:_MOST_LINES])}{more}"
        for part in [part for part in self.parts if part.old][:5]:
            lines.append(f'  {part.name and f"{part.name}: "}"{part.old}" -> "{part.new}"')
        return "\n".join(map(printable, lines))


class Comparison(Record, frozen=True):
    identical: bool
    inputs: list[Difference]
    files: list[FileChange]

    def __str__(self) -> str:
        if self.identical:
            return "the bundles are identical"
        if not self.inputs and not self.files:
            return "the bundles have the same inputs and files, but their archives were written differently"
        lines = [*_listed("inputs", [printable(str(entry)) for entry in self.inputs])]
        return "\n".join([*lines, *_listed("files", [str(entry) for entry in self.files])])


def diff(a: Path | str, b: Path | str, *, context: Context | None = None) -> Comparison:
    """Compare two bundles, packed or unpacked, by what is really in them."""
    bundles = Path(a), Path(b)
    inputs = differences.between(*(_inputs(archive.read_manifest(bundle)) for bundle in bundles))
    # The components follow from the other inputs, so they tell the least.
    inputs.sort(key=lambda difference: difference.path.startswith("components"))
    packed = all(bundle.is_file() for bundle in bundles)
    if packed and digests.of_file(a) == digests.of_file(b):
        return Comparison(True, [], [])
    with opened(context) as context, context.store.scratch() as scratch:
        old, new = _folder(bundles[0], scratch / "a"), _folder(bundles[1], scratch / "b")
        before, after = archive.describe(old), archive.describe(new)
        files = [
            _change(name, before.get(name), after.get(name), old, new)
            for name in sorted(before.keys() | after.keys())
            if before.get(name) != after.get(name)
        ]
    return Comparison(not (packed or inputs or files), inputs, files)


def _folder(bundle: Path, spare: Path) -> Path:
    if bundle.is_dir():
        return bundle
    archives.unpack_top(bundle, spare)
    return spare


def _inputs(manifest: Manifest) -> Any:
    # A dependency's id changes with every input, so its name is what pairs it with its other version.
    dependencies: dict[str, object] = {}
    for step in sorted(manifest.dependencies.values(), key=lambda step: step.title):
        name = f"{step.recipe.name} for {step.platform.name}"
        dependencies[step.title if name in dependencies else name] = step
    record = {
        "dependencies": dependencies,
        "components": manifest.components,
        "restricted": manifest.restricted,
    }
    return documents.plain(manifest.build) | documents.plain(record)


def _change(name: str, before: File | None, after: File | None, old: Path, new: Path) -> FileChange:
    if before is None or after is None:
        return FileChange(name, "removed" if after is None else "added")
    if before.link or after.link:
        return FileChange(name, "link")
    if before.sha256 == after.sha256:
        return FileChange(name, "mode")
    return FileChange(name, "content", parts.differing(old / name, new / name))


def _listed(title: str, entries: list[str]) -> Iterator[str]:
    yield f"{title}:" if entries else f"{title}: the same"
    yield from (f"  {line}" for entry in entries[:_MOST_LINES] for line in entry.splitlines())
    if len(entries) > _MOST_LINES:
        yield f"  and {len(entries) - _MOST_LINES} more, which `buildctl diff --json` lists"
