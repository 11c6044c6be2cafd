"""Delivery puts a bundle where the user wants it, with its provenance and its debug file."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from buildctl.bundle import debug
from buildctl.core import digests, files
from buildctl.core.documents import Record
from buildctl.engine.results import Outcome, Result
from buildctl.recipe.step import Step


class Delivered(Record, frozen=True):
    """This is a bundle that `build` has put into the output folder."""

    recipe: str
    version: str
    platform: str
    path: Path
    sha256: str
    cached: bool
    """This is set if this call compiled nothing for it."""
    compiler_warnings: int = 0


def deliver(step: Step, result: Result, out: Path, paths: Mapping[str, Path]) -> Path:
    """Copy a result into a folder. `paths` are those that the user gave for sources and SDKs."""
    bundle = out / f"{step.title}.tar.zst"
    is_there = bundle.is_file() and digests.of_file(bundle) == result.outcome.sha256
    record = bundle.with_name(f"{bundle.name}.provenance.json")
    if result.compiled or not (is_there and _tells_of(record, result.outcome)):
        files.write(record, _provenance(result, bundle.name, paths))
    if not result.debug:
        files.remove(debug.path_of(bundle))
    elif not debug.beside(bundle, result.outcome.debug):
        _copy(result.debug, debug.path_of(bundle))
    if not is_there:
        # A signature of the bundle that was here before would only fail later.
        files.remove(bundle.with_name(f"{bundle.name}.sigstore.json"))
        _copy(result.archive, bundle)
    if step.recipe.wheel:
        _extract_wheels(result.archive, out)
    return bundle


def _copy(origin: Path, destination: Path) -> None:
    with files.replacing(destination) as partial:
        shutil.copyfile(origin, partial)


def _tells_of(record: Path, outcome: Outcome) -> bool:
    if not record.is_file():
        return False
    text = record.read_text(errors="replace")
    return outcome.sha256 in text and f'"{outcome.isolation}"' in text


def _provenance(result: Result, name: str, paths: Mapping[str, Path]) -> bytes:
    from buildctl.bundle import archive, provenance

    outcome = result.outcome
    return provenance.statement(
        archive.read_manifest(result.archive),
        outcome.sha256,
        name,
        started=outcome.started,
        finished=outcome.finished,
        isolation=outcome.isolation,
        paths={role: str(path) for role, path in paths.items()},
    )


def _extract_wheels(bundle: Path, out: Path) -> None:
    from buildctl.bundle import archive

    with archive.members(bundle) as members:
        for member in members:
            if member.kind == "file" and Path(member.name).match("*/wheels/*.whl"):
                with (
                    files.replacing(out / Path(member.name).name) as partial,
                    partial.open("wb") as file,
                ):
                    shutil.copyfileobj(member.open(), file)
