"""Build a bundle again from its own manifest, and compare."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from buildctl.bundle import archive
from buildctl.core import digests, files
from buildctl.core.documents import Record
from buildctl.core.errors import MissingError, UsageError
from buildctl.engine import execution
from buildctl.planning import replay, validation, versions
from buildctl.planning.pinning import require_accepted_terms
from buildctl.planning.request import HOST
from buildctl.store.context import Context, opened
from buildctl.store.fresh import fresh_store
from buildctl.workflows.diff import Comparison, diff


class Reproduction(Record, frozen=True, omit_defaults=False):
    reproduced: bool
    sha256: str
    rebuilt_sha256: str
    rebuilt: Path | None
    """Where the new bundle is kept, if it differs."""
    comparison: Comparison
    tools: list[str]
    """How the installed CMake, Ninja and the like differ from those that built the bundle."""


def reproduce(
    bundle: Path | str,
    *,
    sources: Mapping[str, Path] | None = None,
    sdks: Mapping[str, Path] | None = None,
    accepted_licenses: Sequence[str] = (),
    jobs: int | None = None,
    context: Context | None = None,
) -> Reproduction:
    """Nothing that was built before is used; only downloads and compilers are. This runs the bundle's build files."""
    bundle = Path(bundle)
    if bundle.is_dir():
        raise UsageError(f"{bundle} is a folder", remedy=f"give the bundle's {archive.SUFFIX} file")
    with opened(context) as context, context.store.scratch() as scratch:
        manifest = archive.unpack(bundle, scratch / "bundle")
        steps = validation.steps_of(manifest, str(bundle))
        if (host := manifest.build.host) != HOST:
            raise MissingError(
                f"{bundle} was built on {host} with compilers that run there, and this machine is {HOST}",
                remedy=f"reproduce it on {host}",
            )
        require_accepted_terms(context, [step.recipe for step in steps.values()], accepted_licenses)
        project = context.project
        context = replay.describe_sdks(context, steps, scratch / "project")
        plan = replay.plan(context, steps, scratch / "bundle", sources or {}, sdks or {}, project)
        if tools := versions.differing(steps.values()):
            context.reporter.warn(
                f"the bundle was built with other tools, so its bytes may differ: {'; '.join(tools)}"
            )
        with context.store.scratch() as empty, fresh_store(context, empty) as fresh:
            result = execution.execute(fresh, plan, jobs=jobs)[plan.wanted[0]]
            comparison, kept = diff(bundle, result.archive, context=context), None
            if not comparison.identical:
                kept = context.store.use("reproduced", f"{manifest.build.title}{archive.SUFFIX}")
                with files.replacing(kept) as partial:
                    shutil.move(result.archive, partial)
        return Reproduction(
            comparison.identical,
            digests.of_file(bundle),
            result.outcome.sha256,
            kept,
            comparison,
            tools,
        )
