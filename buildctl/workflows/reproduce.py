"""This command builds a bundle again from its own manifest, and compares the two."""

import json
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path

from buildctl.bundle import archive, provenance
from buildctl.core import digests, files
from buildctl.core.documents import Record
from buildctl.core.errors import BuildctlError, MissingError, UsageError
from buildctl.core.host import HOST
from buildctl.engine import execution
from buildctl.planning import replay, validation, versions
from buildctl.planning.pinning import require_accepted_terms
from buildctl.planning.plan import Plan
from buildctl.planning.request import as_paths
from buildctl.store.context import Context, opened
from buildctl.store.fresh import fresh_store
from buildctl.workflows.diff import Comparison, diff

_VERSION = re.compile(r"[\w.+!-]{1,100}", re.ASCII)
_LIMIT = (
    "the inputs are the same, so the project probably draws on the clock, on randomness or on "
    "the kernel, which buildctl does not pin; derive such values from the sources or from "
    "SOURCE_DATE_EPOCH"
)
_UNKNOWN_BUILDER = (
    "another buildctl may have built the bundle; its provenance would name that, "
    "but does not lie beside it"
)


class Reproduction(Record, frozen=True, omit_defaults=False):
    """This is the outcome of building a bundle again."""

    reproduced: bool
    sha256: str
    rebuilt_sha256: str
    rebuilt: Path | None
    """The new bundle is kept here if it differs."""
    comparison: Comparison
    tools: list[str]
    """These lines say how CMake, Ninja and the like differ from those that built the bundle."""
    built_by: str
    """This is the version of buildctl that the provenance names, if there is one."""
    causes: list[str]
    """If the bytes differ, these are the likely reasons, each with what to do."""


def reproduce(
    bundle: Path | str,
    *,
    sources: Mapping[str, Path | str] | None = None,
    sdks: Mapping[str, Path | str] | None = None,
    accepted_licenses: Sequence[str] = (),
    jobs: int | None = None,
    context: Context | None = None,
) -> Reproduction:
    """Build the bundle again, which runs its build files.

    Downloads and compilers come from the store, but nothing that was built before is used.
    """
    bundle = Path(bundle)
    if bundle.is_dir():
        raise UsageError(f"{bundle} is a folder", remedy=f"give the bundle's {archive.SUFFIX} file")
    with opened(context) as context, context.store.scratch() as scratch:
        unpacked = scratch / "bundle"
        manifest = archive.unpack(bundle, unpacked)
        sha256 = digests.of_file(bundle)
        built_by = _builder_version(bundle, sha256)
        if _is_another_buildctl(built_by):
            context.reporter.warn(_other_builder(built_by))

        with _naming_the_builder(built_by):
            steps = validation.steps_of(manifest, str(bundle))
        _require_same_host(bundle, manifest.build.host)
        require_accepted_terms(context, [step.recipe for step in steps.values()], accepted_licenses)
        project = context.project
        context = replay.describe_sdks(context, steps, scratch / "project")
        plan = replay.plan(context, steps, unpacked, as_paths(sources), as_paths(sdks), project)
        tools = versions.differing(steps.values())
        if tools:
            context.reporter.warn(
                "the bundle was built with other tools, so its bytes may differ: "
                + "; ".join(tools)
            )

        rebuilt = scratch / "rebuilt" / f"{manifest.build.title}{archive.SUFFIX}"
        with _naming_the_builder(built_by):
            _build_afresh(context, plan, jobs, rebuilt)
        comparison = diff(bundle, rebuilt, context=context)
        return Reproduction(
            reproduced=comparison.identical,
            sha256=sha256,
            rebuilt_sha256=digests.of_file(rebuilt),
            rebuilt=None if comparison.identical else _keep(context, rebuilt),
            comparison=comparison,
            tools=tools,
            built_by=built_by,
            causes=_causes(comparison, tools, built_by),
        )


def _require_same_host(bundle: Path, host: str) -> None:
    if host != HOST:
        raise MissingError(
            f"{bundle} was built on {host} with compilers that run there, "
            f"and this machine is {HOST}",
            remedy=f"reproduce it on {host}",
        )


def _build_afresh(context: Context, plan: Plan, jobs: int | None, destination: Path) -> None:
    with context.store.scratch() as empty, fresh_store(context, empty) as fresh:
        results = execution.execute(fresh, plan, jobs=jobs)
        destination.parent.mkdir()
        shutil.move(results[plan.wanted[0]].archive, destination)


def _keep(context: Context, rebuilt: Path) -> Path:
    kept = context.store.use("reproduced", rebuilt.name)
    with files.replacing(kept) as partial:
        shutil.move(rebuilt, partial)
    return kept


def _causes(comparison: Comparison, tools: list[str], built_by: str) -> list[str]:
    if comparison.identical:
        return []
    if _is_another_buildctl(built_by):
        return [f"{_other_builder(built_by)}; {_how_to_install(built_by)}"]
    causes = [f"here {line}" for line in tools]
    if not built_by:
        causes.append(_UNKNOWN_BUILDER)
    if not comparison.inputs:
        causes.append(_LIMIT)
    return causes


def _builder_version(bundle: Path, sha256: str) -> str:
    """Return the version of buildctl in the bundle's provenance, or "" if that does not tell."""
    try:
        statement = json.loads(provenance.beside(bundle, sha256) or b"{}")
        version = statement["predicate"]["runDetails"]["builder"]["version"]["buildctl"]
    except (BuildctlError, LookupError, TypeError, ValueError):
        return ""
    if isinstance(version, str) and _VERSION.fullmatch(version):
        return version
    return ""


def _own_version() -> str:
    return metadata.version("buildctl")


def _is_another_buildctl(built_by: str) -> bool:
    return built_by not in ("", _own_version())


def _other_builder(built_by: str) -> str:
    return (
        f"the bundle was built by buildctl {built_by}, "
        f"and this is buildctl {_own_version()}, which may build it differently"
    )


def _how_to_install(built_by: str) -> str:
    return f"install buildctl {built_by} in an environment of its own, and reproduce with that"


@contextmanager
def _naming_the_builder(built_by: str) -> Iterator[None]:
    """What one buildctl built, another may refuse. That is no fault of the bundle or its recipe."""
    try:
        yield
    except MissingError:
        raise
    except BuildctlError as error:
        if _is_another_buildctl(built_by):
            raise MissingError(
                f"reproducing this bundle needs buildctl {built_by}, which built it",
                detail=f"buildctl {_own_version()} has other rules, and stops at: {error.brief}",
                remedy=_how_to_install(built_by),
            ) from error
        if not built_by:
            error.remedy = f"{error.remedy}\n{_UNKNOWN_BUILDER}".strip()
        raise
