"""This command builds a bundle again from its own manifest, and compares the two."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from buildctl.bundle import archive, provenance
from buildctl.bundle.provenance import Builder
from buildctl.core import digests, files
from buildctl.core.documents import Record
from buildctl.core.errors import BuildctlError, MissingError, UsageError
from buildctl.core.host import HOST
from buildctl.engine import execution, identity
from buildctl.planning import replay, validation, versions
from buildctl.planning.pinning import require_accepted_terms
from buildctl.planning.plan import Plan
from buildctl.planning.request import as_paths
from buildctl.store.context import Context, opened
from buildctl.store.fresh import fresh_store
from buildctl.workflows.diff import Comparison, diff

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
    needs: str = ""
    """If the bytes differ and another buildctl built the bundle, this names that one."""


@dataclass(frozen=True)
class _Builders:
    """These are the buildctl that built a bundle, if that is known, and the one that runs now."""

    original: Builder | None
    own: Builder

    @property
    def other(self) -> Builder | None:
        """Return the original one if it may build differently from this one."""
        if self.original and not self.original.builds_like(self.own):
            return self.original
        return None

    def difference(self) -> str:
        """Return a sentence that names both."""
        return (
            f"the bundle was built by {self.original}, "
            f"and this is {self.own}, which may build it differently"
        )

    @contextmanager
    def named_in_refusals(self) -> Iterator[None]:
        """What one buildctl built, another may refuse. That is no fault of the bundle."""
        try:
            yield
        except MissingError:
            raise
        except BuildctlError as error:
            if self.other:
                raise MissingError(
                    f"reproducing this bundle needs {self.other}, which built it",
                    detail=f"{self.own} has other rules, and stops at: {error.brief}",
                    remedy=_how_to_install(self.other),
                ) from error
            if not self.original:
                error.remedy = f"{error.remedy}\n{_UNKNOWN_BUILDER}".strip()
            raise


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
    The audit is left out, since it changes no byte.
    """
    bundle = Path(bundle)
    if bundle.is_dir():
        raise UsageError(f"{bundle} is a folder", remedy=f"give the bundle's {archive.SUFFIX} file")
    with opened(context) as context, context.store.scratch() as scratch:
        unpacked = scratch / "bundle"
        manifest = archive.unpack(bundle, unpacked)
        sha256 = digests.of_file(bundle)
        statement = _provenance_of(bundle, sha256)
        builders = _Builders(provenance.builder_in(statement), identity.of_this_buildctl())
        if builders.other:
            context.reporter.warn(builders.difference())

        with builders.named_in_refusals():
            steps = validation.steps_of(manifest, str(bundle))
        _require_same_host(bundle, manifest.build.host)
        require_accepted_terms(context, [step.recipe for step in steps.values()], accepted_licenses)
        project = context.project
        context = replay.describe_sdks(context, steps, scratch / "project")
        commits = provenance.commits_in(statement)
        plan = replay.plan(
            context, steps, unpacked, as_paths(sources), as_paths(sdks), project, commits
        )
        tools = versions.differing(steps.values())
        if tools:
            context.reporter.warn(
                "the bundle was built with other tools, so its bytes may differ: "
                + "; ".join(tools)
            )

        rebuilt = scratch / "rebuilt" / f"{manifest.build.title}{archive.SUFFIX}"
        with builders.named_in_refusals():
            _build_afresh(context, plan, jobs, rebuilt)
        comparison = diff(bundle, rebuilt, context=context)
        return Reproduction(
            reproduced=comparison.identical,
            sha256=sha256,
            rebuilt_sha256=digests.of_file(rebuilt),
            rebuilt=None if comparison.identical else _keep(context, rebuilt),
            comparison=comparison,
            tools=tools,
            built_by=builders.original.version if builders.original else "",
            causes=_causes(comparison, tools, builders),
            needs=str(builders.other) if builders.other and not comparison.identical else "",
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
        results = execution.execute(replace(fresh, audits=False), plan, jobs=jobs)
        destination.parent.mkdir()
        shutil.move(results[plan.wanted[0]].archive, destination)


def _keep(context: Context, rebuilt: Path) -> Path:
    kept = context.store.use("reproduced", rebuilt.name)
    with files.replacing(kept) as partial:
        shutil.move(rebuilt, partial)
    return kept


def _causes(comparison: Comparison, tools: list[str], builders: _Builders) -> list[str]:
    if comparison.identical:
        return []
    if builders.other:
        return [f"{builders.difference()}; {_how_to_install(builders.other)}"]
    causes = [f"here {line}" for line in tools]
    if not builders.original:
        causes.append(_UNKNOWN_BUILDER)
    if not comparison.inputs:
        causes.append(_LIMIT)
    return causes


def _provenance_of(bundle: Path, sha256: str) -> bytes:
    """Return the bundle's provenance, or nothing. One that is damaged is `verify`'s concern."""
    try:
        return provenance.beside(bundle, sha256) or b""
    except BuildctlError:
        return b""


def _how_to_install(builder: Builder) -> str:
    advice = f"install {builder} in an environment of its own, and reproduce with that"
    if builder.is_modified:
        return f"{advice}; only its maker has those changes"
    if builder.commit:
        return f"{advice}: pip install git+REPOSITORY@{builder.commit}"
    return advice
