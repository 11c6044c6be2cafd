"""Running the steps that no cache has: downloads side by side, and each build as soon as its inputs are there."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from graphlib import TopologicalSorter
from queue import SimpleQueue
from typing import Any

from buildctl.builders import jobs
from buildctl.engine import fetching, making
from buildctl.engine.plan import Plan
from buildctl.engine.results import Result
from buildctl.store.context import Context


def run(
    context: Context,
    plan: Plan,
    missing: list[str],
    found: Mapping[str, Result],
    count: int | None,
    share: Callable[[str, Result], object],
) -> dict[str, Result]:
    """The first failure ends everything else. `share` hears of each result."""
    done = dict(found)
    pool = jobs.JobPool(count or jobs.default_count())
    work: dict[str, Callable[[], object]] = {}
    order: TopologicalSorter[str] = TopologicalSorter()

    def build(step_id: str) -> None:
        pool.check()
        done[step_id] = making.make(context, plan, step_id, done, pool)
        share(step_id, done[step_id])

    for step_id in missing:
        step = plan.steps[step_id]
        downloads = fetching.jobs(context, step, plan.supplies)
        work |= downloads
        order.add(step_id, *downloads, *(each for each in plan.inputs(step) if each not in done))
    order.prepare()
    # One build more than there are jobs, since a build spends part of its time copying, checking and packing.
    builders, fetchers = ThreadPoolExecutor(pool.count + 1), ThreadPoolExecutor(fetching.PARALLEL)
    finished: SimpleQueue[Future[Any]] = SimpleQueue()
    names: dict[Future[Any], str] = {}
    try:
        while order.is_active():
            for name in order.get_ready():
                future = (
                    fetchers.submit(work[name]) if name in work else builders.submit(build, name)
                )
                names[future] = name
                future.add_done_callback(finished.put)
            (future := finished.get()).result()
            order.done(names[future])
    except BaseException as failure:
        pool.cancel()
        for executor in (builders, fetchers):
            executor.shutdown(wait=isinstance(failure, Exception), cancel_futures=True)
        raise
    finally:
        pool.close()
    return done


def fetch(context: Context, plan: Plan, step_ids: Iterable[str]) -> None:
    """Only the downloads, for steps that something else will build."""
    work = {
        name: job
        for each in step_ids
        for name, job in fetching.jobs(context, plan.steps[each], plan.supplies).items()
    }
    fetchers = ThreadPoolExecutor(fetching.PARALLEL)
    try:
        for future in as_completed(map(fetchers.submit, work.values())):
            future.result()
    except BaseException as failure:
        fetchers.shutdown(wait=isinstance(failure, Exception), cancel_futures=True)
        raise
