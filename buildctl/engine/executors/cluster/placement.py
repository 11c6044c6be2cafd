"""This module asks the workers what they have, and decides which of them may build each step."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from buildctl.core.errors import MissingError
from buildctl.core.events import Reporter
from buildctl.core.units import version_key
from buildctl.engine.executors.cluster import connection, worker
from buildctl.engine.executors.cluster.worker import WorkerInventory, WorkerSettings
from buildctl.inputs.sdks import Sdk
from buildctl.planning.plan import Plan
from buildctl.recipe.step import Step

Placements = dict[str, list[str] | None]
"""Each step's id leads to the addresses of the workers that may build it, or to None for any."""


def place(
    client: Any, settings: WorkerSettings, plan: Plan, step_ids: Sequence[str], reporter: Reporter
) -> Placements:
    """Return where each step may be built. A step that no worker can build is an error."""
    steps = {step_id: plan.steps[step_id] for step_id in step_ids}
    inventories = _inventories_for(client, settings, plan, list(steps.values()))
    placements: Placements = {}
    for step_id, step in steps.items():
        able = _able_workers(plan, step, inventories)
        # A worker that joins later has not been asked, so it gets only what needs nothing special.
        is_special = step.sdks or step.compiler_folders or len(able) < len(inventories)
        placements[step_id] = able if is_special else None
    for address, inventory in inventories.items():
        if inventory.differences:
            reporter.warn(f"the worker {address} is left out: {'; '.join(inventory.differences)}")
    return placements


def find_sdk(client: Any, settings: WorkerSettings, name: str, ranges: list[str]) -> Sdk | None:
    """Return the workers' newest SDK that fits and, among equals, the one that most have."""
    wanted = [(name, version_range) for version_range in ranges]
    found: list[Sdk] = []
    for inventory in _inventories(client, settings, [], [wanted], []).values():
        found += inventory.sdks
    pins = [sdk.pin for sdk in found]

    def preference(sdk: Sdk) -> tuple[Any, ...]:
        return version_key(sdk.pin.version), pins.count(sdk.pin), sdk.pin.digest

    return max(found, key=preference, default=None)


def _inventories_for(
    client: Any, settings: WorkerSettings, plan: Plan, steps: list[Step]
) -> dict[str, WorkerInventory]:
    one_for_each_set_of_tools = {}
    sdks: set[tuple[str, str]] = set()
    folders = set()
    for step in steps:
        one_for_each_set_of_tools[step.host, *step.versions.items()] = step
        sdks.update((name, pin.version) for name, pin in step.sdks.items())
        for local in step.compiler_folders.values():
            folders.add(plan.supplies.trees[local.digest].root)
    samples = list(one_for_each_set_of_tools.values())
    return _inventories(client, settings, samples, [[sdk] for sdk in sdks], sorted(folders))


def _inventories(
    client: Any,
    settings: WorkerSettings,
    steps: list[Step],
    wanted_sdks: list[list[tuple[str, str]]],
    folders: list[Path],
) -> dict[str, WorkerInventory]:
    with suppress(TimeoutError):
        client.wait_for_workers(1, timeout=connection.SECONDS_TO_JOIN)
    answers = client.run(worker.inventory, settings, steps, wanted_sdks, folders, on_error="return")
    if not answers:
        raise MissingError(
            f"the cluster at {client.scheduler.address} has no workers",
            remedy="start one with `dask worker`",
        )
    inventories = {}
    for address, answer in sorted(answers.items()):
        if isinstance(answer, WorkerInventory):
            inventories[address] = answer
        else:
            inventories[address] = WorkerInventory([f"it answered: {answer}"])
    return inventories


def _able_workers(plan: Plan, step: Step, inventories: dict[str, WorkerInventory]) -> list[str]:
    able = []
    refusals = []
    for address, inventory in inventories.items():
        reasons = inventory.differences or _missing_inputs(plan, step, inventory)
        if reasons:
            refusals.append(f"{address}: {'; '.join(reasons)}")
        else:
            able.append(address)
    if not able:
        raise MissingError(
            f"no worker can build {step.title}",
            detail="\n".join(refusals),
            remedy="start one with this very buildctl and, for an SDK,"
            " with the variable that names its folder",
        )
    return able


def _missing_inputs(plan: Plan, step: Step, inventory: WorkerInventory) -> list[str]:
    reasons = []
    sdk_digests = {sdk.pin.digest for sdk in inventory.sdks}
    for name, pin in step.sdks.items():
        if pin.digest not in sdk_digests:
            reasons.append(f"it lacks the SDK {name} {pin.version} with digest {pin.digest[:12]}")
    for local in step.compiler_folders.values():
        if local.digest not in inventory.compiler_digests:
            folder = plan.supplies.trees[local.digest].root
            reasons.append(f"it lacks {folder}, or has other files there")
    return reasons
