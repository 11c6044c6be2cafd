"""Building on a Dask cluster: each step is a task. Dask places them, and runs them again when a worker dies."""

import asyncio
import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import distributed
from distributed.comm.core import CommClosedError, connect
from msgspec.structs import replace

from buildctl.core.errors import MissingError, UsageError
from buildctl.core.units import version_key
from buildctl.engine import results
from buildctl.engine.execution import Share
from buildctl.engine.executors import dispatch, foreign_sdks, parcels, worker
from buildctl.engine.results import Result
from buildctl.engine.sharing import Shared
from buildctl.inputs.sdks import Sdk
from buildctl.planning.plan import Plan
from buildctl.recipe import sdk
from buildctl.recipe.step import Step
from buildctl.store.context import Context

# A script that starts a cluster and builds at once must not fail for being quick.
_SECONDS_TO_JOIN = 10


class Cluster:
    def __init__(
        self,
        context: Context,
        stack: ExitStack,
        address: str,
        shared: Shared | None,
        licenses: Sequence[str],
    ) -> None:
        self.context, self.stack, self.address, self.shared = context, stack, address, shared
        self.locate_sdks = partial(foreign_sdks.locate, self._sdk_of_workers)
        descriptions = {
            name: path.read_bytes() for name, path in sdk.described(context.project).items()
        }
        self.call = worker.Call(
            results.fingerprint(),
            descriptions,
            licenses,
            context.offline,
            shared.settings if shared else None,
        )

    @cached_property
    def client(self) -> Any:
        """Dask's own settings say how long to wait, and give the certificates for tls://."""
        for name in ("distributed", "distributed.client"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        # Local sources go with the tasks on purpose: unlike scattered data, they then outlive any worker.
        warnings.filterwarnings("ignore", "Sending large graph")
        try:
            asyncio.run(_knock(self.address))
            return self.stack.enter_context(distributed.Client(self.address))  # type: ignore[no-untyped-call]
        except ValueError as cause:
            raise UsageError(
                f"`{self.address}` is no scheduler's address: {cause}",
                remedy="write it like tcp://HOST:8786",
            ) from cause
        except (OSError, RuntimeError, TypeError) as cause:
            raise MissingError(
                f"cannot connect to the Dask scheduler at {self.address}",
                detail=str(cause.__cause__ or cause),
                remedy="check that it runs and, for tls://, Dask's `distributed.comm.tls` settings",
            ) from cause

    def run(
        self,
        context: Context,
        plan: Plan,
        missing: list[str],
        found: Mapping[str, Result],
        jobs: int | None,
        share: Share,
    ) -> dict[str, Result]:
        try:
            return self._run(
                context, plan, self._places(plan, missing), found, replace(self.call, jobs=jobs)
            )
        except (CommClosedError, ConnectionError, CancelledError) as cause:
            raise MissingError(
                f"lost the Dask scheduler at {self.address}", remedy="check it, and run again"
            ) from cause

    def _run(
        self,
        context: Context,
        plan: Plan,
        places: dict[str, list[str] | None],
        found: Mapping[str, Result],
        call: worker.Call,
    ) -> dict[str, Result]:
        try:
            return dispatch.run(context, self.client, call, plan, places, found, self.shared)
        except parcels.Lost as lost:
            context.reporter.warn(f"going on without the cache: {lost.brief}")
            done = dispatch.run(
                context, self.client, replace(call, cache=None), plan, places, found, None
            )
            return {each: replace(result, compiled=each in places) for each, result in done.items()}

    def _places(self, plan: Plan, missing: list[str]) -> dict[str, list[str] | None]:
        """For each step in order, the workers that can build it, or None if all can."""
        wanted = set(missing)
        steps = {step_id: step for step_id, step in plan.steps.items() if step_id in wanted}
        ranges = {(name, pin.version) for step in steps.values() for name, pin in step.sdks.items()}
        folders = {
            plan.supplies.trees[digest].root for step in steps.values() for digest in _folders(step)
        }
        reports = self._reports(list(steps.values()), [[pair] for pair in ranges], sorted(folders))
        places: dict[str, list[str] | None] = {}
        for step_id, step in steps.items():
            lacks = {
                address: list(_lacks(plan, step, report)) for address, report in reports.items()
            }
            if not (able := [address for address in lacks if not lacks[address]]):
                raise MissingError(
                    f"no worker can build {step.title}",
                    detail="\n".join(
                        f"{address}: {'; '.join(reasons)}" for address, reasons in lacks.items()
                    ),
                    remedy="start one with this very buildctl and, for an SDK, with the variable that names its folder",
                )
            # A worker that joins later has not been asked, so it gets only what needs nothing special.
            places[step_id] = (
                None if len(able) == len(reports) and not (step.sdks or _folders(step)) else able
            )
        for address, report in reports.items():
            if report.unfit:
                self.context.reporter.warn(
                    f"the worker {address} is left out: {'; '.join(report.unfit)}"
                )
        return places

    def _sdk_of_workers(self, name: str, ranges: list[str]) -> Sdk | None:
        """The newest that fits and, among equals, the one that most workers have."""
        reports = self._reports([], [[(name, text) for text in ranges]], [])
        found = [each for report in reports.values() for each in report.sdks]
        pins = [each.pin for each in found]
        return max(
            found,
            key=lambda s: (version_key(s.pin.version), pins.count(s.pin), s.pin.digest),
            default=None,
        )

    def _reports(
        self, steps: list[Step], wanted: list[list[tuple[str, str]]], folders: list[Path]
    ) -> dict[str, worker.Report]:
        # Only what decides whether a worker is fit is sent: one step for each set of tools.
        steps = list({(step.host, *step.versions.items()): step for step in steps}.values())
        arguments = (self.call, steps, wanted, folders)
        with suppress(TimeoutError):
            self.client.wait_for_workers(1, timeout=_SECONDS_TO_JOIN)
        if not (answers := self.client.run(worker.report, *arguments, on_error="return")):
            raise MissingError(
                f"the cluster at {self.address} has no workers",
                remedy="start one with `dask worker`",
            )
        return {
            address: answer
            if isinstance(answer, worker.Report)
            else worker.Report([f"it answered: {answer}"])
            for address, answer in sorted(answers.items())
        }


async def _knock(address: str) -> None:
    """A client that fails for a wrong address or missing certificates hangs for a minute when it is collected."""
    settings = distributed.Security().get_connection_args("client")  # type: ignore[no-untyped-call]
    await (await connect(address, **settings)).close()  # type: ignore[no-untyped-call]


def _folders(step: Step) -> list[str]:
    return [local.digest for role, local in step.local.items() if role.startswith("folders.")]


def _lacks(plan: Plan, step: Step, report: worker.Report) -> Iterator[str]:
    if report.unfit:
        yield from report.unfit
        return
    for name, pin in step.sdks.items():
        if all(each.pin.digest != pin.digest for each in report.sdks):
            yield f"it lacks the SDK {name} {pin.version} with digest {pin.digest[:12]}"
    for digest in set(_folders(step)) - report.folders:
        yield f"it lacks {plan.supplies.trees[digest].root}, or has other files there"
