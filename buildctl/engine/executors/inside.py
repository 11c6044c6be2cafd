"""What runs in a container: one piece of work for the buildctl outside, whose copy this is."""

import os
import pickle
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress

from buildctl.builders.programs import ON_DEMAND
from buildctl.core.errors import BuildctlError, MissingError
from buildctl.engine import scheduler, versions
from buildctl.engine.executors import relay
from buildctl.engine.results import Result
from buildctl.inputs import sdks
from buildctl.planning.plan import Plan
from buildctl.store.context import Context
from buildctl.store.store import Store

Work = Callable[[Context], None]


class _Lacks(Exception):
    pass


class _Inside(Context, frozen=True):
    def require_network(self, what: str) -> None:
        if what in ON_DEMAND.values():
            raise _Lacks(what)
        raise BuildctlError(f"{what} has changed or gone since it was fetched", remedy="run again")


def build(
    context: Context,
    *,
    plan: Plan,
    missing: list[str],
    found: Mapping[str, Result],
    jobs: int | None,
) -> None:
    if other := versions.differing(plan.steps[each] for each in missing):
        raise BuildctlError(
            "the image does not have the tools that this buildctl has",
            detail="\n".join(other),
            remedy="install buildctl again, with the versions that it asks for",
        )
    try:
        scheduler.run(
            context,
            plan,
            missing,
            found,
            jobs,
            lambda step_id, r: relay.say("built", step_id, r.compiled),
        )
    except _Lacks as lack:
        relay.say("lacks", str(lack))


def locate(context: Context, *, name: str, ranges: list[str]) -> None:
    with suppress(MissingError):
        relay.say("located", sdks.locate(context, [(name, text) for text in ranges], {})[name])


def main() -> None:
    root, project, work = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_the_caller, daemon=True).start()
    try:
        work(_Inside(Store(root), relay.Relay(), project, offline=True))
    except BuildctlError as error:
        relay.fail(error)
    except OSError as error:
        relay.fail(BuildctlError(f"in the container: {error}"))


def _end_with_the_caller() -> None:
    """A container is the engine's child and not the caller's, so nothing else would end it."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(130)
