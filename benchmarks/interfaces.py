"""This benchmark times the Python API beside the command line. Its memory is not measured."""

import statistics
import timeit
from functools import partial

from benchmarks.measuring import ROUNDS, Cost, Versus
from buildctl import api
from tests import support


def api_against_cli(bench):
    store = support.new_store(bench.folder / "api-store")
    context = api.Context(api.Store(store), project=bench.folder)
    bundle = api.build("executorch", arch="aarch64", context=context)[0].path
    cases = {
        ("build", "executorch", "--arch=aarch64"): partial(api.build, "executorch", arch="aarch64"),
        ("verify", bundle): partial(api.verify, bundle),
        ("audit", bundle): partial(api.audit, bundle),
        ("test", bundle): partial(api.test, bundle),
    }
    for words, call in cases.items():
        theirs = bench.often(bench.buildctl(*words, store=store))
        seconds = statistics.median(
            timeit.repeat(partial(call, context=context), number=1, repeat=ROUNDS)
        )
        yield Versus(
            f"`api.{words[0]}`, on executorch", "the command line", theirs, Cost(seconds, 0)
        )
