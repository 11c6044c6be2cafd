"""This module learns what a project downloads, by building it.

A build is served only what its step pins. When it asks for anything else, it ends, the download is
pinned here if the recipe allows it, and the call is planned and carried out again.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from buildctl.builders.downloads.pins import UnpinnedDownload
from buildctl.core.errors import BuildctlError, UsageError
from buildctl.inputs import lock
from buildctl.planning.plan import Plan
from buildctl.recipe.reading import shown
from buildctl.recipe.step import Download, Step
from buildctl.recipe.text import place_of
from buildctl.store.context import Context

T = TypeVar("T")

_MOST_ROUNDS = 200


def until_pinned(context: Context, attempt: Callable[[Context, ExitStack], T]) -> T:
    """Call a function that plans and builds, again each time that a download had to be pinned.

    Each call gets a stack for what must be closed before the next, such as its executor.
    """
    for _ in range(_MOST_ROUNDS):
        try:
            with ExitStack() as stack:
                return attempt(context, stack)
        except _PlanOutdated as outdated:
            last = outdated.brief
    raise BuildctlError(
        f"the project still asks for new downloads after {_MOST_ROUNDS} were pinned",
        detail=f"the last was {last}",
        remedy="if an address is another one each time, name its pattern in a source's `replaces`",
    )


@contextmanager
def pinning(context: Context, plan: Plan) -> Iterator[None]:
    """Pin the download at which a build of the plan ends, and tell `until_pinned` to try again."""
    try:
        yield
    except UnpinnedDownload as unpinned:
        _require_allowed(context, plan, unpinned)
        _add_to_lock(context, plan, unpinned.step_id, unpinned.download)
        raise _PlanOutdated(unpinned.download.title) from None


def _require_allowed(context: Context, plan: Plan, unpinned: UnpinnedDownload) -> None:
    from buildctl.inputs.project_downloads import addresses, fetching

    step = plan.steps[unpinned.step_id]
    url = unpinned.download.url
    if addresses.matches(url, step.recipe.downloads):
        return
    if not addresses.matches(url, _prefetch_patterns(context, plan, step)):
        raise fetching.refusal(step.recipe, url, f"{step.recipe.name} downloads {url}")


def _prefetch_patterns(context: Context, plan: Plan, step: Step) -> list[str]:
    """Read the `prefetch` files from new copies of their sources, which no build has touched."""
    from buildctl.inputs.project_downloads import fetching
    from buildctl.inputs.source_copies import SourceCopy

    patterns = []
    for name, source in step.recipe.sources.items():
        if not source.prefetch:
            continue
        with context.store.scratch() as scratch:
            folder = scratch.resolve() / "src" / name
            SourceCopy(folder, scratch / "record").restore(context, step, name, plan.supplies)
            for file in source.prefetch:
                path = (folder / file).resolve()
                if path.is_file() and path.is_relative_to(folder):
                    patterns += fetching.patterns_in(path)
                elif not step.local_source(name):
                    raise UsageError(
                        f"source `{name}` has no file {file}",
                        place=place_of(file),
                        remedy="check `prefetch`",
                    )
    return patterns


def _add_to_lock(context: Context, plan: Plan, step_id: str, wanted: Download) -> None:
    """Pin a download for the step. All configurations of a recipe get the same pin."""
    from buildctl.inputs.project_downloads import fetching

    step = plan.steps[step_id]
    pins = lock.Lock(context, lock.find(plan.files[step_id], context.project))
    known = pins.downloads(step.recipe.name)
    by_title = {each.title: each for downloads in known.values() for each in downloads}
    pinned = by_title.get(wanted.title)
    if pinned is None or context.locked:
        pins.require_may_look_up(wanted.title)
        pinned = fetching.pin(context, step.recipe, Download(wanted.url, wanted.revision))
    downloads = sorted({*step.downloads, pinned}, key=lambda each: each.title)
    pins.set_downloads(step.recipe.name, known | {step.configuration: downloads})
    pins.save()
    context.reporter.note(f"pinned {wanted.title} in {shown(pins.path)}; building again")


class _PlanOutdated(BuildctlError):
    """The lock has a new pin, whose title is the brief."""
