"""Put into the store everything that building and testing would download."""

from collections.abc import Callable
from functools import partial

from buildctl.engine import fetching
from buildctl.inputs import conda
from buildctl.planning.plan import plan
from buildctl.planning.request import Request
from buildctl.store.context import Context, opened


def fetch(request: Request, *, context: Context | None = None) -> list[str]:
    """Return the names of the bundles that can now be built with no network."""
    with opened(context) as context:
        planned = plan(context, request)
        jobs: dict[str, Callable[[], object]] = {}
        for step in planned.steps.values():
            jobs |= fetching.downloads_of(context, step, planned.supplies, everything=True)
            if "emulator" in step.conda:
                arch = step.platform.arch
                jobs[arch] = partial(
                    conda.environment,
                    context,
                    conda.DEVICE_LIBRARIES,
                    "the C++ library for qemu",
                    arch,
                )
        fetching.run_all(jobs)
        return [planned.steps[each].title for each in planned.wanted]
