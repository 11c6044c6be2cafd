"""Delivery puts a bundle where the user wants it, with its provenance and its debug file."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from buildctl.bundle import debug
from buildctl.core import digests, files
from buildctl.core.documents import Record
from buildctl.engine.origins import Origins, ci_run
from buildctl.engine.results import Outcome, Result, fingerprint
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


def deliver(
    step: Step, result: Result, out: Path, paths: Mapping[str, Path], origins: Origins
) -> Path:
    """Copy a result into a folder. `paths` are those that the user gave for sources and SDKs."""
    bundle = out / f"{step.title}.tar.zst"
    is_there = bundle.is_file() and digests.of_file(bundle) == result.outcome.sha256
    record = bundle.with_name(f"{bundle.name}.provenance.json")
    if result.compiled or not (is_there and _tells_of(record, step, result.outcome, origins)):
        files.write(record, _provenance(result, bundle.name, paths, origins))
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


def _tells_of(record: Path, step: Step, outcome: Outcome, origins: Origins) -> bool:
    """Tell whether the provenance that is there may stay. Reading it as text is much quicker."""
    if not record.is_file():
        return False
    text = record.read_text(errors="replace")
    facts = {outcome.sha256, f'"{outcome.isolation}"', fingerprint()}
    # What was built from an edited source may have been committed since. The comma tells
    # a source's mark from that of buildctl itself, which is the last of its keys.
    if '"modified": true,' in text:
        facts |= origins.commits(step.id)
    return all(fact in text for fact in facts)


def _provenance(result: Result, name: str, paths: Mapping[str, Path], origins: Origins) -> bytes:
    from buildctl.bundle import archive, provenance
    from buildctl.engine import identity

    commits = {}
    for digest, each in origins.by_digest.items():
        commit = provenance.SourceCommit(each.repository, each.commit, each.path, each.is_modified)
        commits[digest] = commit
    outcome = result.outcome
    return provenance.statement(
        archive.read_manifest(result.archive),
        outcome.sha256,
        name,
        started=outcome.started,
        finished=outcome.finished,
        isolation=outcome.isolation,
        paths={role: str(path) for role, path in paths.items()},
        builder=identity.of_this_buildctl(),
        commits=commits,
        ci_run=ci_run(),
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
