"""Putting a result where the user wants it, with its provenance beside it."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from buildctl.core import digests, files
from buildctl.core.documents import Record
from buildctl.engine.results import Result
from buildctl.recipe.step import Step


class Delivered(Record, frozen=True):
    recipe: str
    version: str
    platform: str
    path: Path
    sha256: str
    cached: bool
    """Whether this call compiled nothing for it."""


def deliver(step: Step, result: Result, out: Path, paths: Mapping[str, Path]) -> Path:
    """`paths` are those that the user gave for sources and SDKs."""
    bundle, outcome = out / f"{step.title}.tar.zst", result.outcome
    record = bundle.with_name(f"{bundle.name}.provenance.json")
    is_there = bundle.is_file() and digests.of_file(bundle) == outcome.sha256
    told = record.read_text(errors="replace") if is_there and record.is_file() else ""
    if result.compiled or outcome.sha256 not in told or f'"{outcome.isolation}"' not in told:
        from buildctl.bundle import archive, provenance

        statement = provenance.statement(
            archive.read_manifest(result.archive),
            outcome.sha256,
            bundle.name,
            started=outcome.started,
            finished=outcome.finished,
            isolation=outcome.isolation,
            paths={name: str(path) for name, path in paths.items()},
        )
        files.write(record, statement)
    if not is_there:
        # A signature of the bundle that was here before would only fail later.
        files.remove(bundle.with_name(f"{bundle.name}.sigstore.json"))
        with files.replacing(bundle) as partial:
            shutil.copyfile(result.archive, partial)
    if step.recipe.wheel:
        _extract_wheels(result.archive, out)
    return bundle


def _extract_wheels(bundle: Path, out: Path) -> None:
    from buildctl.core import archives

    with archives.members(bundle) as members:
        for member in members:
            if member.kind == "file" and Path(member.name).match("*/wheels/*.whl"):
                with (
                    files.replacing(out / Path(member.name).name) as partial,
                    partial.open("wb") as file,
                ):
                    shutil.copyfileobj(member.open(), file)
