"""The scheduler runs downloads side by side, and each job as soon as its inputs are there."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from graphlib import TopologicalSorter
from queue import SimpleQueue

from buildctl.builders.downloads.pins import UnpinnedDownload
from buildctl.engine import fetching
from buildctl.engine import job as jobs
from buildctl.engine.executors.executor import Executor
from buildctl.engine.results import Result
from buildctl.planning.plan import Plan


def run(
    executor: Executor,
    plan: Plan,
    missing: Sequence[str],
    done: dict[str, Result],
    on_result: Callable[[str, Result], object],
) -> None:
    """Build the missing steps, and add their results to `done`. The first failure ends the rest."""

    def build(step_id: str) -> None:
        try:
            done[step_id] = executor.run(jobs.for_step(plan, step_id, done))
        except UnpinnedDownload as unpinned:
            unpinned.step_id = step_id
            raise
        on_result(step_id, done[step_id])

    builders = ThreadPoolExecutor(executor.start(plan, missing))
    fetchers = ThreadPoolExecutor(fetching.PARALLEL)
    downloads: fetching.Downloads = {}
    order: TopologicalSorter[str] = TopologicalSorter()
    for step_id in missing:
        own = executor.downloads(plan, step_id)
        downloads |= own
        inputs = [each for each in plan.inputs(plan.steps[step_id]) if each not in done]
        order.add(step_id, *own, *inputs)
    order.prepare()

    finished: SimpleQueue[Future[object]] = SimpleQueue()
    names: dict[Future[object], str] = {}
    try:
        while order.is_active():
            for name in order.get_ready():
                if name in downloads:
                    future = fetchers.submit(downloads[name])
                else:
                    future = builders.submit(build, name)
                names[future] = name
                future.add_done_callback(finished.put)
            future = finished.get()
            future.result()
            order.done(names[future])
    except BaseException as failure:
        executor.cancel()
        # After Ctrl-C nothing is waited for, since the store survives a sudden end.
        for threads in (builders, fetchers):
            threads.shutdown(wait=isinstance(failure, Exception), cancel_futures=True)
        raise
