"""This command puts into the store everything that building and testing would download."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Unpack

from msgspec.structs import replace

from buildctl.engine import execution, fetching, learning
from buildctl.inputs import conda
from buildctl.planning.plan import Plan, plan
from buildctl.planning.request import Request, Selection
from buildctl.profiling import counting
from buildctl.recipe.roles import CondaRole
from buildctl.store.context import Context, opened


def fetch(
    *recipes: str | Path | Request, context: Context | None = None, **selection: Unpack[Selection]
) -> list[str]:
    """Download, and return the names of the bundles that can now be built with no network.

    A project that has downloads of its own is built, since only that shows them all.
    """
    request = Request.of(recipes, selection)
    with opened(context) as context:
        planned = learning.until_pinned(context, partial(_learn_downloads, request))
        jobs: dict[str, Callable[[], object]] = {}
        for step in planned.steps.values():
            jobs |= fetching.downloads_of(context, step, planned.supplies, everything=True)
            if CondaRole.EMULATOR in step.conda:
                jobs[step.platform.arch] = partial(_fetch_libraries, context, step.platform.arch)
                if step.recipe.profile:
                    jobs["qemu's plug-in"] = partial(counting.plugin, context)
        fetching.run_all(jobs)
        return [planned.steps[step_id].title for step_id in planned.wanted]


def _learn_downloads(request: Request, context: Context, _: ExitStack) -> Plan:
    planned = plan(context, request, pin_all=True)
    downloading = [key for key, step in planned.steps.items() if step.recipe.may_download]
    with learning.pinning(context, planned):
        execution.execute(context, replace(planned, wanted=downloading))
    return planned


def _fetch_libraries(context: Context, arch: str) -> None:
    conda.environment(context, conda.DEVICE_LIBRARIES, "the C++ library for qemu", arch)
